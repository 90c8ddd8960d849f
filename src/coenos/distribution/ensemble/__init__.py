"""The feature-based ensemble."""

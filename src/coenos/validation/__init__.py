"""Folds and metrics that every method shares."""

"""Benchmarks. Run ``python -m benchmarks [AREA ...]`` from the repository's root."""

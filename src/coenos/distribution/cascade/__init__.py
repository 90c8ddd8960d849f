"""Cascaded neural networks."""

"""Whole analyses, and the links between methods."""

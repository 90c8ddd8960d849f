"""Figures. Each function returns a Matplotlib figure that the caller may change."""

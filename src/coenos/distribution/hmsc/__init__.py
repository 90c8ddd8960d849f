"""Hierarchical modelling of species communities: a Bayesian joint distribution model."""

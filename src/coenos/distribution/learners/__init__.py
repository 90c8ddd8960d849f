"""Models of presence that learn from a matrix of covariates."""

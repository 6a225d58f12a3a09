"""Regressors that predict age from a matrix."""

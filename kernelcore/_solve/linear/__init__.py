"""Solvers that work through the weight vector of a linear model."""

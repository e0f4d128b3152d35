"""Multivariate monitoring of batch and continuous plant units."""

"""Truncated SVD, PCA and their relatives."""

"""Truncated SVD, PCA and their relatives."""

from gbssl.decomposition.kernel_pca import KernelPCA, kernel_pca
from gbssl.decomposition.lanczos import Eigenpairs, largest_eigenpairs
from gbssl.decomposition.pca import PCA, pca
from gbssl.decomposition.svd import SVD, svd

__all__ = [
    "PCA",
    "SVD",
    "Eigenpairs",
    "KernelPCA",
    "kernel_pca",
    "largest_eigenpairs",
    "pca",
    "svd",
]

"""Truncated SVD, PCA, kernel PCA and k-means."""

from gbssl.decomposition.blocks import inner, orthonormal
from gbssl.decomposition.kernel_pca import KernelPCA, kernel_pca
from gbssl.decomposition.kmeans import kmeans, nearest_centres
from gbssl.decomposition.lanczos import MAX_ITERATIONS, Eigenpairs, default_tol, largest_eigenpairs
from gbssl.decomposition.operators import LocalMatrix, Matrix, Tall
from gbssl.decomposition.pca import PCA, fit_pca
from gbssl.decomposition.scaling import Moments, Scaling, is_constant, pooled_moments
from gbssl.decomposition.spectrum import Effort
from gbssl.decomposition.subspace import leading_directions
from gbssl.decomposition.svd import SVD, matrix_svd, operator_svd

__all__ = [
    "MAX_ITERATIONS",
    "PCA",
    "SVD",
    "Effort",
    "Eigenpairs",
    "KernelPCA",
    "LocalMatrix",
    "Matrix",
    "Moments",
    "Scaling",
    "Tall",
    "default_tol",
    "fit_pca",
    "inner",
    "is_constant",
    "kernel_pca",
    "kmeans",
    "largest_eigenpairs",
    "leading_directions",
    "matrix_svd",
    "nearest_centres",
    "operator_svd",
    "orthonormal",
    "pooled_moments",
]

"""Latent semantic indexing."""

from gbssl.text.index import LSI, lsi

__all__ = ["LSI", "lsi"]

"""Latent semantic indexing."""

from gbssl.lsi.index import LSI, lsi

__all__ = ["LSI", "lsi"]

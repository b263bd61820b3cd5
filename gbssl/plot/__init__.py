"""Pictures of results. Each function draws on Matplotlib axes and returns their figure."""

from gbssl._support import needs_extra

with needs_extra("plot"):
    from gbssl.plot.canvas import save
    from gbssl.plot.curves import convergence, spectrum
    from gbssl.plot.maps import label_map, lsi_map, pca_map

__all__ = ["convergence", "label_map", "lsi_map", "pca_map", "save", "spectrum"]

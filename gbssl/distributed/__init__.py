"""Row blocks on Dask, built from the single-machine pieces. Imported only for Dask input."""

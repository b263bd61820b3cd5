"""The experiments of "Scalable Semi-Supervised Classification via Neumann Series"."""

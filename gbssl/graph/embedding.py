"""The space in which the default graph is searched."""

from gbssl.neighbors import Points


class Embedding:
    """A map from rows as given to the points between which distances are measured."""

    def __init__(self, points: Points, seed: int) -> None:
        pass

    def apply(self, points: Points) -> Points:
        return points

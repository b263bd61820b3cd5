"""A graph that is built only if somebody looks at its edges."""

from functools import cached_property

from gbssl.backends import Backend, Sparse
from gbssl.graph.build import build_graph
from gbssl.graph.graph import Graph, Origin
from gbssl.graph.space import Recipe, Space
from gbssl.inputs import Features


class DeferredGraph(Graph):
    """For the anchor method, which needs no edges until its result is asked to `suggest`."""

    space: Space

    def __init__(self, features: Features, recipe: Recipe) -> None:
        self.space, self.dtype = Space(features, recipe), features.dtype
        self.directed, self.origin, self._prepared = False, Origin(), {}

    @cached_property
    def weights(self) -> Sparse:
        return build_graph(self.space.features, self.space.recipe).weights

    @property
    def backend(self) -> Backend:
        return self.space.features.backend

    def __len__(self) -> int:
        return self.space.features.shape[0]

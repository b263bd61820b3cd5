"""What follows from a graph's edges alone. The searches run on the host.

A graph that is spread over workers registers its own way to each answer.
"""

from functools import singledispatch

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.graph import Graph
from gbssl.solvers import Transition


@singledispatch
def transition_of(graph: Graph) -> Transition:
    return graph.prepared("walk", lambda: Transition(graph.weights, symmetric=not graph.directed))


@singledispatch
def components(graph: Graph) -> np.ndarray:
    """The number of each row's connected component."""
    from scipy.sparse.csgraph import connected_components

    # In a symmetric graph the two kinds agree, and strong ones need no transpose.
    kind = "weak" if graph.directed else "strong"
    return graph.prepared(
        "components", lambda: connected_components(to_host(graph.weights), connection=kind)[1]
    )


def reaching(graph: Graph, targets: np.ndarray) -> np.ndarray:
    """A mask of the rows with a path to one of the `targets`."""
    if graph.directed:
        return nearest_of(graph, targets) >= 0
    pieces = components(graph)
    return np.bincount(pieces[targets], minlength=len(graph))[pieces] > 0


def step_costs(chances: np.ndarray) -> np.ndarray:
    return 0.01 - np.log(np.maximum(chances, 1e-308))


@singledispatch
def nearest_of(graph: Graph, targets: np.ndarray) -> Array:
    """For each row, the target at the end of its likeliest walk; negative if there is none."""
    from scipy.sparse.csgraph import dijkstra

    costs = to_host(transition_of(graph).matrix).T.tocsr(copy=True)
    costs.data = step_costs(costs.data)
    return dijkstra(costs, indices=targets, min_only=True, return_predecessors=True)[2]

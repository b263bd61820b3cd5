"""The timings of gpu_check: each kernel beside its plain twin, and whole calls beside PyTorch.

Prints one line of JSON for each figure, as soon as it is known.
"""

import json
import sys
import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np

import gbssl
from benchmarks import datasets
from benchmarks.compare import LEAST_SHARE, MOST_ERROR, agreement, bandwidth, clusters, timed
from gbssl.backends import HOST, choose_backend, to_host
from gbssl.backends.cuda_kernels import KERNELS
from gbssl.neighbors import Shortlist

K, ALPHA, TOL = 15, 0.99, 1e-4
SPEED_UP = 2
_MOST_LAYERS = 2000


def report(**figure):
    print(json.dumps(figure), flush=True)


def race_twins(gpu, kernel, work, prepare, agree, rounds):
    """`prepare` gives a function to time, once with the kernel off and once with it on."""
    seconds, outcomes = {}, []
    for side, kernels in {"plain": frozenset(), "kernel": frozenset([kernel])}.items():
        gpu.kernels = kernels
        function = prepare()

        def finished(function=function):
            outcome = function()
            gpu.cupy.cuda.Device(gpu.number).synchronize()
            return outcome

        seconds[side], outcome = timed(finished, rounds)
        outcomes.append(to_host(outcome))
    report(kernel=kernel, work=work, seconds=seconds, agrees=bool(agree(*outcomes)))


def race_smallest(gpu, side, rounds):
    """A row's first tile has no limit; in a later one about one entry a row is within it."""
    tile = gpu.upload(np.random.default_rng(0).random((side, side), dtype=np.float32))
    ids = gpu.xp.arange(side)

    def select(view, limit):
        shortlist = Shortlist(gpu, side, K + 4)
        shortlist.limits[:] = limit
        shortlist.offer(ids, ids, view)
        shortlist.settle()
        return shortlist.keys

    for layout, view in {"row-major": tile, "transposed": tile.T}.items():
        for stage, limit in {"first": np.inf, "later": 1 / side}.items():
            race_twins(
                gpu,
                "smallest",
                f"{stage} tile, {side:,} rows, {layout}",
                lambda view=view, limit=limit: partial(select, view, limit),
                np.array_equal,
                rounds,
            )


def race_product(gpu, rows, rounds):
    rng = np.random.default_rng(0)
    graph = gbssl.Graph.from_neighbors(gpu.upload(rng.integers(0, rows, (rows, K))))
    for dtype, width in (np.float32, 10), (np.float64, 10), (np.float32, 100):
        matrix = gpu.with_data(graph.weights, graph.weights.data.astype(dtype))
        block = gpu.upload(rng.random((rows, width), dtype=dtype))

        def prepare(matrix=matrix, block=block):
            multiply = gpu.product(matrix)
            return lambda: multiply(block, ALPHA, block)

        work = f"{rows:,} rows x {width} columns, {np.dtype(dtype)}"
        race_twins(gpu, "product", work, prepare, lambda a, b: np.allclose(a, b, 1e-5), rounds)


class TorchPeer:
    """A tiled product and topk, the paper's graph, and PyG's LabelPropagation."""

    def __init__(self, X, y, sigma):
        import torch

        self.torch, self.X, self.y, self.sigma = torch, X, y, sigma
        self.device = "cuda" if torch.cuda.is_available() else "cpu"

    def graph(self):
        from torch_geometric.utils import to_torch_csr_tensor, to_undirected

        torch, n = self.torch, len(self.X)
        X = torch.as_tensor(self.X, device=self.device)
        squares, found = (X * X).sum(dim=1), []
        for rows in torch.arange(n, device=self.device).split(2**30 // n):
            tile = torch.addmm(squares, X[rows], X.T, alpha=-2)
            tile[rows - rows[0], rows] = torch.inf
            found.append(tile.topk(K, largest=False, sorted=False))
        half_squares, columns = (torch.cat(parts) for parts in zip(*found, strict=True))
        weights = torch.exp((half_squares + squares[:, None]).flatten() / (-2 * self.sigma**2))
        rows = torch.arange(n, device=self.device).repeat_interleave(K)
        edges = to_undirected(torch.stack([rows, columns.flatten()]), weights, n, reduce="max")
        return to_torch_csr_tensor(*edges, size=n, is_coalesced=True)

    def spread(self, graph, layers, after_layer=lambda scores: scores):
        from torch_geometric.nn import LabelPropagation

        one_hot = (self.y[:, None] == np.arange(self.y.max() + 1)).astype(np.float32)
        sources = self.torch.as_tensor(one_hot, device=self.device)
        return LabelPropagation(layers, ALPHA)(sources, graph, post_step=after_layer)

    def layers_needed(self, graph):
        """The fewest that come within TOL of the peer's own limit. It is told this for free."""
        limit, errors = self.spread(graph, _MOST_LAYERS), []

        def note(scores):
            errors.append((scores - limit).norm())
            return scores

        self.spread(graph, _MOST_LAYERS, note)
        return 1 + int((self.torch.stack(errors) > TOL * limit.norm()).sum())

    def race(self, rounds):
        def finished_graph():
            graph = self.graph()
            float(graph.values()[-1])  # waits for the device
            return graph

        building, graph = timed(finished_graph, rounds)
        layers = self.layers_needed(graph)
        solving, scores = timed(lambda: self.spread(graph, layers).cpu().numpy(), rounds)
        self.torch.cuda.empty_cache()
        labels = np.where(self.y < 0, scores.argmax(axis=1), self.y)
        return building + solving, (labels, scores / (1 - ALPHA))


def race_whole_call(gpu, sides, work, X, y, goal, *, rounds, beside_numpy):
    """Host arrays in and out on both sides. `goal` is the most seconds on an H100."""
    sigma = bandwidth(X)

    def ours(backend="cupy", rows=None):
        options = {"method": "lgc", "sigma": sigma, "search": "exact", "backend": backend}
        result = gbssl.propagate(X[:rows], y[:rows], **options)
        return result.labels, result.scores

    seconds, outcomes = {}, {}
    for side, kernels in sides.items():
        gpu.kernels = kernels
        ours(rows=100_000)  # compiles
        seconds[side], outcomes[side] = timed(ours, rounds)
        report(work=work, side=side, seconds=seconds[side], goal=goal)
    if beside_numpy:
        reference = ours("numpy")
        for side, outcome in outcomes.items():
            share, error = agreement(outcome, reference)
            agrees = share >= LEAST_SHARE and error <= MOST_ERROR
            report(work=work, side=side, same_labels=share, error=error, agrees=agrees)
    gpu.cupy.get_default_memory_pool().free_all_blocks()
    TorchPeer(X[:500], np.arange(500) % 10, sigma).race(1)  # warms up
    peer_seconds, outcome = TorchPeer(X, y, sigma).race(rounds)
    share, error = agreement(outcome, outcomes["plain"])
    speed_ups = {side: peer_seconds / own for side, own in seconds.items()}
    report(
        work=work,
        side="PyTorch and PyG",
        seconds=peer_seconds,
        same_labels=share,
        error=error,
        speed_ups=speed_ups,
        goal=SPEED_UP,
    )


def main(kernels, is_rehearsal):
    gpu = choose_backend("cupy", HOST)
    if kernels:
        with gpu.session():
            race_smallest(gpu, *((40, 1) if is_rehearsal else (gpu.tile_rows, 5)))
            for rows in [100] if is_rehearsal else [70_000, 1_000_000]:
                race_product(gpu, rows, 1 if is_rehearsal else 10)
    sides = {"plain": frozenset()} | ({"kernels": kernels} if kernels and not is_rehearsal else {})
    race = partial(race_whole_call, gpu, sides)
    if is_rehearsal:
        race("2,000 x 32", *clusters(2000, 32), None, rounds=1, beside_numpy=True)
        return
    if datasets.FASHION_FOLDER.is_dir():
        X, truth = datasets.load("fashion")
        small = "Fashion-MNIST", X.astype(np.float32), datasets.draw_labels(truth, 100, seed=0)
    else:
        small = "70,000 x 784, synthetic", *clusters(70_000, 784)
    race(*small, 0.5, rounds=3, beside_numpy=True)
    race("1,000,000 x 128, synthetic", *clusters(10**6, 128), 10, rounds=1, beside_numpy=False)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="torch")
    if is_rehearsal := "--rehearse" in sys.argv:
        from tests.device import installed
    with installed() if is_rehearsal else nullcontext():
        main(KERNELS if "--kernels" in sys.argv else frozenset(), is_rehearsal)

"""One cell of the protocol: a variant's accuracy or time on one data set."""

import time
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse as sp

import gbssl
from benchmarks.datasets import draw_labels, load
from benchmarks.paper.protocol import ALPHA, LABEL_SETS, K
from gbssl.graph import LocalEdges

SLOW_SECONDS = 1.5  # a slower cell is timed once, at the smallest number of labels
QUICK_ROWS = 900


class Bench:
    """One data set with its graphs. `quick` keeps a few rows, budgets and label sets."""

    def __init__(self, experiment, quick):
        self.experiment, self.quick = experiment, quick
        self.budgets = [40, 80] if quick else list(experiment.budgets)
        self._graphs = {}

    @cached_property
    def data(self):
        X, truth = load(self.experiment.data)
        rows = np.random.default_rng(0).permutation(len(truth))[
            : QUICK_ROWS if self.quick else None
        ]
        rows.sort()
        return X[rows].astype(np.float64), truth[rows]

    @cached_property
    def sigma(self):
        return self.experiment.sigma or float(gbssl.knn(self.data[0], K, search="exact")[1].mean())

    def graph(self, method):
        """The graph that `method` needs, and the seconds that it took."""
        options = {"weights": "lnp"} if method == "lnp" else {"sigma": self.sigma}
        key = tuple(options)
        if key not in self._graphs:
            self._graphs[key] = _timed(gbssl.knn_graph, self.data[0], K, search="exact", **options)
        return self._graphs[key]

    def _subject(self, options):
        method = options["method"]
        return (self.data[0], 0.0) if method == "anchor" else self.graph(method)

    def accuracy(self, options):
        """For each budget and label set, the percentages right and reached of the hidden rows."""
        subject, truth = self._subject(options)[0], self.data[1]

        def trial(budget, seed):
            y = draw_labels(truth, budget, seed)
            result = gbssl.propagate(subject, y, progress=False, **options)
            return [
                100 * mask[y < 0].mean() for mask in (result.labels == truth, ~result.unreached)
            ]

        seeds = range(2 if self.quick else LABEL_SETS)
        return [[trial(budget, seed) for seed in seeds] for budget in self.budgets]

    def seconds(self, name, options):
        """For each budget, the time on a built graph; and the time to build that graph."""
        subject, building = self._subject(options)

        def run(y):
            if name.startswith("Direct"):
                return dense_inverse(subject.weights, options["method"], y)
            fresh = subject  # a new Graph, so that nothing prepared by an earlier call is reused
            if isinstance(subject, gbssl.Graph):
                fresh = gbssl.Graph(LocalEdges(subject.weights, subject.directed), subject.dtype)
            return gbssl.propagate(fresh, y, progress=False, **options)

        times = []
        for budget in self.budgets:
            y = draw_labels(self.data[1], budget, 0)
            took = _timed(run, y)[1]
            times.append(min([took, *(_timed(run, y)[1] for _ in range(5 * (took < 0.2)))]))
            if took > SLOW_SECONDS:
                break
        return {"solve": times, "graph": building}

    def errors(self):
        """LGC's true errors beside Theorem 3 and the reported bound, as the series grows."""
        graph, y = self.graph("lgc")[0], draw_labels(self.data[1], self.budgets[0], 0)
        values = ALPHA * np.linalg.eigvalsh(normalised(graph.weights, "lgc").toarray())
        exact = gbssl.propagate(graph, y, method="lgc", tol=1e-10).scores
        table = []
        for terms in 1, 2, 3, 10, 100, 300, 1000:
            result = gbssl.propagate(graph, y, method="lgc", terms=terms)
            inverse_error = np.linalg.norm(values ** (terms + 1) / (1 - values))
            score_error = np.abs(result.scores - exact).max()
            theorem = gbssl.neumann_bound(len(graph), terms)
            table.append([terms, inverse_error, theorem, score_error, result.report.error_bound])
        return table


def normalised(weights, method):
    degrees = weights.sum(axis=1)
    if method == "lgc":
        return sp.diags_array(degrees**-0.5) @ weights @ sp.diags_array(degrees**-0.5)
    return sp.diags_array(1 / degrees) @ weights


def dense_inverse(weights, method, y):
    """The paper's direct method."""
    matrix = (sp.eye_array(len(y)) - ALPHA * normalised(weights, method)).toarray(order="F")
    inverse = scipy.linalg.inv(matrix, overwrite_a=True, check_finite=False)
    return (inverse @ (y[:, None] == np.arange(y.max() + 1))).argmax(axis=1)


def _timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started

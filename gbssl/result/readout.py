"""From a run's outcome to the tables that users read. A given label has all the probability."""

from collections.abc import Callable

from gbssl.backends import Array
from gbssl.methods import Columns, Outcome, rank, run_method, solve_batches


def top(outcome: Outcome, k: int) -> tuple[Array, Array]:
    """(n, k) class positions, -1 in unreached rows, and their probabilities."""
    method, ranking = outcome.method, outcome.ranking
    backend, xp, dtype = method.backend, method.backend.xp, method.graph.dtype
    if k > ranking.codes.shape[1]:
        backend.require_memory(48 * len(method.graph) * k, f"top({k})", "Ask for fewer classes.")
        ranking = rank(outcome.whole.mass, k) if outcome.whole else run_method(method, k).ranking
    codes = ranking.codes[:, :k].copy()
    proba = (ranking.mass[:, :k] / outcome.totals[:, None]).astype(dtype)
    # A given label comes first, and the other classes keep their order.
    given, ranked = backend.upload(method.labels.codes)[:, None], codes[method.labelled]
    others = xp.take_along_axis(ranked, xp.argsort(ranked == given, axis=1, stable=True), axis=1)
    codes[method.labelled] = xp.concatenate([given, others[:, :-1]], axis=1)
    proba[method.labelled] = (xp.arange(k) == 0).astype(dtype)
    unreached, uniform = outcome.unreached[:, None], dtype.type(1 / len(method.labels.classes))
    return (
        xp.where(unreached, -1, codes[outcome.sources]),
        xp.where(unreached, uniform, proba[outcome.sources]),
    )


def scores(outcome: Outcome) -> Array:
    return _gather(outcome, "scores", lambda columns: columns.scores)


def proba(outcome: Outcome) -> Array:
    table = _gather(outcome, "proba", lambda columns: columns.mass / outcome.totals[:, None])
    return _with_given(outcome, table[outcome.sources], slice(None))


def proba_of(outcome: Outcome, rows: Array) -> Array:
    """Some rows of `proba`, with no new solve: after batches, only their best classes count."""
    xp, sources = outcome.method.backend.xp, outcome.sources[rows]
    if outcome.whole:
        mass = outcome.whole.mass[sources]
    else:
        mass = xp.zeros((rows.shape[0], len(outcome.method.labels.classes)))
        places = xp.arange(rows.shape[0])[:, None], outcome.ranking.codes[sources]
        mass[places] = outcome.ranking.mass[sources]
    return _with_given(outcome, mass / outcome.totals[sources][:, None], rows)


def _gather(outcome: Outcome, name: str, part: Callable[[Columns], Array]) -> Array:
    method = outcome.method
    n, count, dtype = len(method.graph), len(method.labels.classes), method.graph.dtype
    needed, work = n * count * dtype.itemsize, f"{name} of {n:,} x {count:,}"
    method.backend.require_memory(needed, work, "Use top(k) instead.")
    table = method.backend.xp.empty((n, count), dtype=dtype)
    for batch, columns in (
        [(slice(None), outcome.whole)] if outcome.whole else solve_batches(method)
    ):
        table[:, batch] = part(columns)
    return table


def _with_given(outcome: Outcome, table: Array, rows: Array | slice) -> Array:
    """Probabilities of `rows`: one-hot where a label was given, and uniform where unreached."""
    method, xp = outcome.method, outcome.method.backend.xp
    given = xp.full(len(method.graph), -1)
    given[method.labelled] = method.backend.upload(method.labels.codes)
    given = given[outcome.sources[rows]]
    places = xp.flatnonzero(given >= 0)
    table[places] = 0
    table[places, given[places]] = 1
    table[outcome.unreached[rows]] = 1 / table.shape[1]
    return table

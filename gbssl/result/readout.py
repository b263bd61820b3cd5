"""From a run's outcome to the tables that users read. A given label has all the probability."""

from collections.abc import Callable

from gbssl.backends import Array
from gbssl.methods import Columns, Outcome, Ranking, rank, run_method, solve_batches


def top(outcome: Outcome, k: int) -> tuple[Array, Array]:
    """(n, k) class positions, -1 in unreached rows, and their probabilities."""
    method, ranking = outcome.method, outcome.mass
    backend, xp, dtype = method.backend, method.backend.xp, method.graph.dtype
    backend.require_memory(48 * len(method.graph) * k, f"top({k})", "Ask for fewer classes.")
    if isinstance(ranking, Ranking) and k > ranking.codes.shape[1]:
        ranking = proba(outcome) if outcome.pooled else run_method(method, k).mass
    if not isinstance(ranking, Ranking):
        ranking = rank(ranking, k)
    codes = ranking.codes[:, :k].copy()
    shares = (ranking.mass[:, :k] / outcome.totals[:, None]).astype(dtype)
    # A given label comes first, and the other classes keep their order.
    given, ranked = backend.upload(method.labels.codes)[:, None], codes[method.labelled]
    others = xp.take_along_axis(ranked, xp.argsort(ranked == given, axis=1, stable=True), axis=1)
    codes[method.labelled] = xp.concatenate([given, others[:, :-1]], axis=1)
    shares[method.labelled] = (xp.arange(k) == 0).astype(dtype)
    unreached, uniform = outcome.unreached[:, None], dtype.type(1 / len(method.labels.classes))
    return (
        xp.where(unreached, -1, codes[outcome.sources]),
        xp.where(unreached, uniform, shares[outcome.sources]),
    )


def scores(outcome: Outcome) -> Array:
    if outcome.scores is not None:
        return outcome.scores.astype(outcome.method.graph.dtype)
    return _solved_again(outcome, "scores", lambda columns: columns.scores)


def proba(outcome: Outcome) -> Array:
    if outcome.pooled or not isinstance(outcome.mass, Ranking):
        _require_room(outcome, "proba")
        return proba_of(outcome, slice(None))
    table = _solved_again(outcome, "proba", lambda columns: columns.mass / outcome.totals[:, None])
    return _with_given(outcome, table[outcome.sources], slice(None))


def proba_of(outcome: Outcome, rows: Array | slice) -> Array:
    """Some rows of `proba`, with no new solve: after batches, only their best classes count."""
    method, sources, mass = outcome.method, outcome.sources[rows], outcome.mass
    xp, dtype, totals = method.backend.xp, method.graph.dtype, outcome.totals[sources][:, None]
    if isinstance(mass, Ranking):
        table = xp.zeros((sources.shape[0], len(method.labels.classes)), dtype=dtype)
        table[xp.arange(sources.shape[0])[:, None], mass.codes[sources]] = (
            mass.mass[sources] / totals
        )
    else:
        table = (mass[sources] / totals).astype(dtype, copy=False)
    return _with_given(outcome, table, rows)


def _require_room(outcome: Outcome, name: str) -> tuple[int, int]:
    method = outcome.method
    n, count = len(method.graph), len(method.labels.classes)
    needed, work = n * count * method.graph.dtype.itemsize, f"{name} of {n:,} x {count:,}"
    method.backend.require_memory(needed, work, "Use top(k) instead.")
    return n, count


def _solved_again(outcome: Outcome, name: str, part: Callable[[Columns], Array]) -> Array:
    method = outcome.method
    table = method.backend.xp.empty(_require_room(outcome, name), dtype=method.graph.dtype)
    for batch, columns in solve_batches(method):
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

"""The paper's low-rank rivals: S becomes U diag(values) U', inverted by Woodbury's identity."""

from collections.abc import Callable

import numpy as np
lazy from scipy.linalg import eigh

from gbssl._support import warn
from gbssl.backends import HOST, Array, to_host
from gbssl.decomposition import largest_eigenpairs
from gbssl.solvers.system import System

DEFAULT_RANK, DEFAULT_COLUMNS = 50, 800
_ADVICE = 'Ask for less, or use solver="auto", which is exact.'


def by_eigenpairs(system: System, rank: int | None, seed: int) -> Callable[[Array], Array]:
    """From the `rank` algebraically largest eigenpairs of S."""
    transition = system.transition
    rank = _at_most("rank", rank, DEFAULT_RANK, transition.size, "rows")
    transition.backend.require_memory(48 * transition.size * rank, f"rank={rank:,}", _ADVICE)
    pairs = largest_eigenpairs(
        transition.symmetric_step(np.float64),
        transition.size,
        rank,
        backend=transition.backend,
        dtype=np.dtype(np.float64),
        rng=np.random.default_rng(seed),
        tol=1e-6,
    )
    if not pairs.converged:
        warn(f"The {rank} leading eigenpairs of the graph did not converge.")
    return _woodbury(system, pairs.vectors, pairs.values)


def by_nystrom(
    system: System, rank: int | None, columns: int | None, seed: int
) -> Callable[[Array], Array]:
    """From the leading eigenpairs of a random square block of S, extended to all rows."""
    transition, backend = system.transition, system.transition.backend
    columns = _at_most("columns", columns, max(DEFAULT_COLUMNS, rank or 0), transition.size, "rows")
    rank = _at_most("rank", rank, DEFAULT_RANK, columns, "sampled columns")
    HOST.require_memory(24 * columns**2, f"columns={columns:,}", _ADVICE)
    backend.require_memory(16 * transition.size * rank, f"rank={rank:,}", _ADVICE)
    chosen = np.sort(np.random.default_rng(seed).choice(transition.size, columns, replace=False))
    sampled = transition.local().similar(np.float64)[backend.upload(chosen)]
    block = to_host(sampled)[:, chosen].toarray()
    values, vectors = eigh(block, subset_by_index=(columns - rank, columns - 1), driver="evr")
    kept = np.abs(values) > 1e-10
    extended = sampled.T.tocsr() @ backend.upload(vectors[:, kept] / values[kept])
    return _woodbury(system, extended, values[kept])


def _woodbury(system: System, vectors: Array, values: np.ndarray) -> Callable[[Array], Array]:
    """(I - U A U')^-1 = I + U (I - A U'U)^-1 A U', whether or not U is orthonormal."""
    backend, roots = system.transition.backend, system.transition.roots[:, None]
    scaled = np.diag(system.alpha * values)
    core = np.linalg.solve(np.eye(len(values)) - scaled @ to_host(vectors.T @ vectors), scaled)
    core = backend.upload(core)
    return lambda sources: sources + vectors @ (core @ (vectors.T @ (sources * roots))) / roots


def _at_most(name: str, value: int | None, default: int, most: int, unit: str) -> int:
    if value is not None and value > most:
        raise ValueError(f"{name}={value:,} is more than the {most:,} {unit}.")
    return min(default, most) if value is None else value

"""Methods: which system each one solves, and how it reads the scores."""

from gbssl.methods.anchor import Anchor
from gbssl.methods.auto import Auto
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.harmonic import Harmonic
from gbssl.methods.poisson import Poisson
from gbssl.methods.run import (
    BATCH_SCORES,
    WHOLE_SCORES,
    Outcome,
    rank,
    run_method,
    solve_batches,
    warn_of_shortfalls,
)
from gbssl.methods.spreading import GFHF, LGC, LNP

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Auto, LGC, GFHF, LNP, Harmonic, Poisson, Anchor)
}

__all__ = [
    "BATCH_SCORES",
    "METHODS",
    "WHOLE_SCORES",
    "Columns",
    "Diffusion",
    "Method",
    "Outcome",
    "Problem",
    "rank",
    "run_method",
    "solve_batches",
    "warn_of_shortfalls",
]

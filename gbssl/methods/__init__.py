"""Methods: which system each one solves, and how it reads the scores."""

from gbssl.methods.anchor import Anchor
from gbssl.methods.auto import (
    ClassTable,
    HeldLabels,
    ModelReport,
    Novelty,
    Pooled,
    PoolPredictor,
    label_doubt,
    likeness,
    run_auto,
)
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.harmonic import Harmonic
from gbssl.methods.poisson import Poisson
from gbssl.methods.resolvent import Resolvent
from gbssl.methods.run import (
    BATCH_SCORES,
    WHOLE_SCORES,
    Outcome,
    Ranking,
    rank,
    run_method,
    solve_batches,
    warn_of_shortfalls,
    without_blanks,
)
from gbssl.methods.spreading import GFHF, LGC, LNP

METHODS: dict[str, type[Method]] = {"auto": Diffusion} | {
    method.name: method for method in (Diffusion, LGC, GFHF, LNP, Harmonic, Poisson, Anchor)
}

__all__ = [
    "BATCH_SCORES",
    "METHODS",
    "WHOLE_SCORES",
    "ClassTable",
    "Columns",
    "HeldLabels",
    "Method",
    "ModelReport",
    "Novelty",
    "Outcome",
    "PoolPredictor",
    "Pooled",
    "Problem",
    "Ranking",
    "Resolvent",
    "label_doubt",
    "likeness",
    "rank",
    "run_auto",
    "run_method",
    "solve_batches",
    "warn_of_shortfalls",
    "without_blanks",
]

"""What the paper ran, and the seconds that it printed."""

from typing import NamedTuple

K, ALPHA, LABEL_SETS = 15, 0.99, 10
METHODS = "gfhf", "lgc", "lnp"


class Experiment(NamedTuple):
    data: str
    figure: int
    budgets: range
    variants: dict[str, dict]
    """Options of `propagate`, by the paper's name for them."""
    published: dict[str, float]
    sigma: float | None = None


def _family(name, **options):
    return {f"{name} {method.upper()}": {"method": method, **options} for method in METHODS}


def _comparison(data, figure, budgets, rank, nystrom, anchors, seconds):
    variants = {
        **_family("Direct"),
        **_family("TE", solver="takahashi"),
        **_family("NSA", terms=2),
        "Nyström": {
            "method": "lgc",
            "solver": "nystrom",
            "columns": nystrom[0],
            "rank": nystrom[1],
        },
        "SVD": {"method": "lgc", "solver": "svd", "rank": rank},
        "AGR": {"method": "anchor", "anchors": anchors},
    }
    return Experiment(data, figure, budgets, variants, dict(zip(variants, seconds, strict=True)))


_TERMS = {name: v for t in (1, 2, 3) for name, v in _family(f"t={t}", terms=t).items()}

# fmt: off
EXPERIMENTS = [
    Experiment("breast_cancer", 1, range(10, 101, 10), _family("Direct") | _TERMS, {}, sigma=1),
    _comparison("optdigits", 2, range(100, 501, 100), 30, (800, 30), 400,
                [72.1, 10.8, 13.0, 2.1, 2.1, 3.3, 0.5, 0.5, 0.4, 3.7, 0.9, 0.2]),
    _comparison("isolet", 3, range(40, 201, 40), 50, (150, 30), 700,
                [195.7, 34.6, 35.7, 45.6, 18.9, 34.0, 1.1, 1.0, 1.4, 7.5, 1.9, 0.9]),
    _comparison("20newsgroups", 4, range(1000, 6001, 1000), 50, (800, 50), 80,
                [21826, 2664, 476, 3729, 3859, 1149, 6.9, 7.2, 7.7, 70.7, 9.9, 0.05]),
]
# fmt: on

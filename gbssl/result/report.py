"""What ran, and how well."""

from dataclasses import dataclass, field
from typing import Any

from gbssl.methods import ModelReport


@dataclass(frozen=True, repr=False)
class Report:
    method: str
    solver: str
    """Every solver that contributed, joined by "+"."""
    backend: str
    iterations: int
    converged: bool
    """Whether the relative Frobenius error of `scores` is proved to be within `tol`."""
    error_bound: float | None
    """No entry of `scores` is further from the exact formula. None where none is proven."""
    search: str | None
    recall: float | None
    """The share of true neighbours found: 1 if exact, and None for a graph that was supplied."""
    seconds: dict[str, float]
    chosen: dict[str, Any] = field(default_factory=dict)
    """The settings that the method used."""
    models: dict[str, ModelReport] = field(default_factory=dict)
    """For each of the default's models that ran, its held-out accuracy and its weight."""
    history: tuple[tuple[int, float], ...] = ()
    """Pairs of an iteration and the relative residual after it."""
    relative_error_bound: float | None = None
    """`error_bound` as a share of the largest score, since each method has a scale of its own."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The input's columns that are no features, each with the reason."""

    def __repr__(self) -> str:
        settings = ", ".join(f"{name} {_short(value)}" for name, value in self.chosen.items())
        state = "converged" if self.converged else "not converged"
        bound = self.relative_error_bound
        lines = {
            "method": f"{self.method} ({settings})" if settings else self.method,
            "models": ", ".join(_model(name, *model) for name, model in self.models.items()),
            "solver": f"{self.solver} on {self.backend}, {self.iterations:,} iterations, {state}",
            "error bound": "none proven" if bound is None else f"{bound:.1e} of the largest score",
            "search": self.search and f"{self.search}, recall {self.recall:.3f}",
            "left out": _columns(self.left_out),
            "seconds": ", ".join(f"{stage} {time:.3f}" for stage, time in self.seconds.items()),
        }
        return "\n".join(f"{name:<12} {text}" for name, text in lines.items() if text)


def _model(name: str, accuracy: float | None, weight: float) -> str:
    return f"{name} (weight {weight:.2f}{'' if accuracy is None else f', {accuracy:.0%} right'})"


def _columns(reasons: dict[str, str], most: int = 10) -> str:
    shown = ", ".join(f"{name} ({reason})" for name, reason in list(reasons.items())[:most])
    return f"{shown} and {len(reasons) - most:,} more" if len(reasons) > most else shown


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

"""scikit-learn's `random_state`, as gbssl's `seed`."""

from typing import Any


def with_seed(parameters: dict[str, Any]) -> dict[str, Any]:
    """An estimator's parameters as options of a function: `random_state` overrides `seed`."""
    options = dict(parameters)
    if (state := options.pop("random_state")) is not None:
        options["seed"] = state.randint(2**31 - 1) if hasattr(state, "randint") else state
    return options

"""`gbssl demo` and `gbssl info`."""

import platform
import time
from importlib import metadata

import click
import numpy as np
lazy from sklearn.datasets import load_digits

from gbssl import backends, propagate

_LABELS_PER_DIGIT = 5
_PACKAGES = ("gbssl", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "matplotlib", "dask")


def show_demo() -> None:
    X, truth = load_digits(return_X_y=True)
    y, rng = np.full(len(truth), -1), np.random.default_rng(0)
    for digit in range(10):
        y[rng.choice(np.flatnonzero(truth == digit), _LABELS_PER_DIGIT, replace=False)] = digit

    started = time.perf_counter()
    result = propagate(X, y)
    seconds = time.perf_counter() - started

    hidden = y == -1
    right = (result.labels == truth)[hidden]
    surest = np.argsort(-result.confidence[hidden], kind="stable")[: len(right) // 2]
    click.echo(
        f"{len(y):,} handwritten digits, {(~hidden).sum()} of them labelled at random.\n"
        f"Labelled the other {hidden.sum():,} in {seconds:.2f} s: {right.mean():.1%} are right, "
        f"and {right[surest].mean():.1%} of the more confident half.\n\n"
        "In Python:       result = gbssl.propagate(X, y)   # y is -1 where there is no label\n"
        "On your table:   gbssl label FILE --target COLUMN --out FILE"
    )


def show_info() -> None:
    click.echo(f"{'Python':<14}{platform.python_version()} on {platform.platform(terse=True)}")
    for package in _PACKAGES:
        click.echo(f"{package:<14}{_version(package)}")
    click.echo("\nBack ends")
    for name, status in backends.describe_backends().items():
        click.echo(f"{name:<14}{status}")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"

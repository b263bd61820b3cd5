"""Array operations and syncs of a call on an 80 GB GPU, by stage, counted on the stand-in.

Run ``python -m benchmarks.launches``. By default the rows, the side of a tile and the size of a
chunk are all a sixteenth of the real ones, which keeps the numbers of tiles, cells and chunks.
The folds' sample keeps its real size, and so do the tiles that search it. The solver takes the
iterations that the smaller graph needs, which may be fewer.
``--shrink 1`` is the real size, and needs more than 17 GB of memory.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import gbssl
from benchmarks.compare import clusters
from gbssl.backends import HOST, choose_backend
from gbssl.backends.cuda import CudaBackend
from gbssl.methods.auto import sample
from gbssl.neighbors import search_distinct
from tests import device
from tests.device.machine import Ledger

ROWS, COLUMNS = 1_000_000, 128
CALLS = {
    "default": lambda X, y: gbssl.propagate(X, y, backend="cupy"),
    "exact": lambda X, y: gbssl.propagate(X, y, search="exact", backend="cupy"),
}
PACKAGE = Path(gbssl.__file__).parent
SHARED = "backends", "_support"  # their work is counted as their caller's


class StageLedger(Ledger):
    """Books each count to the innermost function of the package."""

    def __init__(self):
        self.stages = defaultdict(Counter)
        super().__init__()

    def __setattr__(self, name, value):
        if name in ("operations", "syncs") and (step := value - getattr(self, name)):
            self.stages[_stage()][name] += step
        super().__setattr__(name, value)


def _stage():
    frame = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_filename.startswith(str(PACKAGE)):
            path = Path(frame.f_code.co_filename).relative_to(PACKAGE)
            if path.parts[0] not in SHARED:
                return f"{path.with_suffix('').as_posix()}: {frame.f_code.co_name}"
    return "other"


def count(call, shrink, columns=COLUMNS):
    """The ledger of one of `CALLS`."""
    fit_sizes, cheap_flops = CudaBackend._fit_sizes, CudaBackend.cheap_flops

    def fit_shrunk(gpu):
        fit_sizes(gpu)
        gpu.tile_rows //= shrink
        gpu.chunk_elements //= shrink

    def search_unshrunk(points, *options):
        gpu = points.backend
        sizes = {name: getattr(gpu, name) * shrink for name in ("tile_rows", "chunk_elements")}
        with patch.multiple(gpu, cheap_flops=cheap_flops, **sizes):
            return search_distinct(points, *options)

    X, y = clusters(ROWS // shrink, columns)
    with (
        device.installed() as machine,
        patch.object(CudaBackend, "_fit_sizes", fit_shrunk),
        patch.object(CudaBackend, "cheap_flops", cheap_flops / shrink**2),
        patch.multiple(
            sample, HOST_SHARE=sample.HOST_SHARE * shrink, search_distinct=search_unshrunk
        ),
    ):
        machine.free = 78 * 2**30
        choose_backend("cupy", HOST)
        ledger = machine.ledger = StageLedger()
        ledger.iterations = CALLS[call](X, y).report.iterations
    return ledger


def main(call, shrink):
    ledger = count(call, shrink)
    print("| Stage | Operations | Syncs |\n|---|---|---|")
    for stage, counts in sorted(ledger.stages.items()):
        print(f"| {stage} | {counts['operations']:,} | {counts['syncs']:,} |")
    print(f"| All | {ledger.operations:,} | {ledger.syncs:,} |")
    print(f"\nThe solver took {ledger.iterations} iterations.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("call", nargs="?", choices=CALLS, default="default")
    parser.add_argument("--shrink", type=int, default=16, help="a power of two")
    main(**vars(parser.parse_args()))

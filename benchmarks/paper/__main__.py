"""Run the paper's protocol and write its tables and figures. An interrupted run resumes."""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

from tqdm import tqdm

from benchmarks.paper import write
from benchmarks.paper.measure import Bench
from benchmarks.paper.protocol import EXPERIMENTS
from gbssl._support.files import atomic_path

TOO_SLOW = {("20newsgroups", "Direct GFHF"), ("20newsgroups", "Direct LNP")}


def plan(bench):
    """Each cell's name and the function that measures it."""
    data, cells = bench.experiment.data, {}
    for name, options in bench.experiment.variants.items():
        if bench.quick or (data, name) not in TOO_SLOW:
            cells[f"seconds {name}"] = partial(bench.seconds, name, options)
        cells[f"accuracy {name}"] = partial(bench.accuracy, options)
    return cells | ({"errors": bench.errors} if data == "optdigits" else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few rows and label sets")
    parser.add_argument("--only", default="", help='run only cells with this in "DATA CELL"')
    parser.add_argument("--out", type=Path, help="by default results/paper")
    arguments = parser.parse_args()
    out = arguments.out or Path("results", "paper-quick" if arguments.quick else "paper")
    out.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", ".*result.unreached marks them")

    pages = []
    for experiment in EXPERIMENTS:
        bench, file = Bench(experiment, arguments.quick), out / f"{experiment.data}.json"
        cells, work = json.loads(file.read_text()) if file.exists() else {}, plan(bench)
        left = [n for n in work if n not in cells and arguments.only in f"{experiment.data} {n}"]
        for name in tqdm(left, experiment.data, disable=None):
            cells[name] = work[name]()
            with atomic_path(file) as draft:
                draft.write_text(json.dumps(cells))
        if cells.keys() >= work.keys():
            pages.append(write.tables(experiment, bench.budgets, cells))
            write.figure(experiment, bench.budgets, cells).savefig(
                out / f"figure{experiment.figure}.png"
            )
    (out / "tables.md").write_text("\n".join(pages), encoding="utf-8")
    print(f"Wrote the tables and figures of {len(pages)} data sets to {out}")


main()

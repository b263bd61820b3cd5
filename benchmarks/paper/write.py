"""The paper's tables and figures from the measured cells."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.paper.protocol import METHODS


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        [f"### {title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in lines), ""]
    )


def tables(experiment, budgets, cells):
    """Markdown for one data set. `cells` maps "accuracy NAME" and "seconds NAME" to figures."""
    accuracy, seconds = [], []
    for name in experiment.variants:
        trials, times = np.array(cells[f"accuracy {name}"]), cells.get(f"seconds {name}")
        spreads = [f"{right.mean():.1f} ± {right.std():.1f}" for right in trials[:, :, 0]]
        reached = " to ".join(f"{share:.0f}" for share in trials[[0, -1], :, 1].mean(axis=1))
        accuracy.append([name, *spreads, reached])
        solve = [f"{took:.3g}" for took in times["solve"]] if times else ["not timed"]
        solve += ["timed once" if times else ""] * (len(budgets) - len(solve))
        whole = f"{times['solve'][0] + times['graph']:.3g}" if times else ""
        seconds.append([name, *solve, whole, experiment.published.get(name, "")])
    columns = [f"l = {budget}" for budget in budgets]
    parts = [
        table(f"{experiment.data}: percent right", ["", *columns, "Percent reached"], accuracy),
        table(f"{experiment.data}: seconds", ["", *columns, "With the graph", "Paper"], seconds),
    ]
    if "errors" in cells:
        header = ["t", "Error of the inverse", "Theorem 3", "Largest score error", "Reported bound"]
        rows = [[f"{figure:.4g}" for figure in row] for row in cells["errors"]]
        parts.append(table(f"{experiment.data}: LGC's error", header, rows))
    return "\n".join(parts)


def figure(experiment, budgets, cells):
    """Accuracy with error bars above, and time below, with a column for each method."""
    canvas = Figure(figsize=(12, 6.5), layout="constrained")
    canvas.suptitle(f"Figure {experiment.figure}: {experiment.data}")
    panels = canvas.subplots(2, len(METHODS), sharex=True, sharey="row")
    for (above, below), method in zip(panels.T, map(str.upper, METHODS), strict=True):
        for name in experiment.variants:
            family, _, belongs_to = name.partition(" ")
            if belongs_to in (method, ""):
                right = np.array(cells[f"accuracy {name}"])[:, :, 0]
                bars = above.errorbar(budgets, right.mean(axis=1), right.std(axis=1), label=family)
                times = cells.get(f"seconds {name}", {"solve": []})["solve"]
                below.plot(budgets[: len(times)], times, "o-", color=bars[0].get_color())
        above.set_title(method)
        below.set(xlabel="labelled rows", yscale="log")
    panels[0, 0].set_ylabel("percent right")
    panels[1, 0].set_ylabel("seconds on a built graph")
    canvas.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
    return canvas

"""How a result looks in a notebook."""

from html import escape

import numpy as np

from gbssl.inputs import Labels
from gbssl.result.evaluation import Evaluation, short_name

_MOST_CLASSES_SHOWN = 12
_HEADINGS = "class", "given", "predicted", "mean confidence"


def summary_html(
    given: Labels, codes: np.ndarray, confidence: np.ndarray, held_out: Evaluation | None
) -> str:
    """A table of the largest classes, and a line of totals."""
    count = len(given.classes)
    is_predicted = codes >= 0
    is_predicted[given.rows] = False
    labelled = np.bincount(codes[given.rows], minlength=count)
    predicted = np.bincount(codes[is_predicted], minlength=count)
    total = np.bincount(codes[is_predicted], confidence[is_predicted], minlength=count)

    rows = [_row("th", *_HEADINGS)]
    for code in np.argsort(-(labelled + predicted), kind="stable")[:_MOST_CLASSES_SHOWN]:
        mean = f"{total[code] / predicted[code]:.2f}" if predicted[code] else "-"
        name = short_name(given.classes[code])
        rows.append(_row("td", name, f"{labelled[code]:,}", f"{predicted[code]:,}", mean))

    notes = [f"{len(codes):,} rows, {count:,} classes, {(codes < 0).sum():,} rows unreached."]
    if count > _MOST_CLASSES_SHOWN:
        notes.append(f"The {_MOST_CLASSES_SHOWN} largest classes are shown.")
    if held_out:
        notes.append(f"On held-out labels: {next(held_out.lines())}.")
    # Jupyter would read text between dollar signs as a formula, but for these two classes.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>{"".join(rows)}</table>'
        f"<p>{' '.join(notes)}</p></div>"
    )


def _row(tag: str, *cells: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

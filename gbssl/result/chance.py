"""Whether held-out labels do better than chance."""

import numpy as np

from gbssl._support import ChanceWarning, warn
from gbssl.methods import HeldLabels

_USEFUL_AREA = 0.8


def warn_if_no_better_than_chance(held: HeldLabels) -> None:
    """Warn if the area under the ROC curve is clearly under 1/2, or near it and clearly not useful.

    Accuracy would not do: among unequal classes a sound model may never name the rare one. The area
    is the share of pairs of labels, from two classes, in which the first has the higher probability
    of its own class. Its deviation by chance is that of Mann and Whitney's U.
    """
    scores, is_pair = held.proba[:, held.codes], held.codes[:, None] != held.codes
    if not (pairs := np.count_nonzero(is_pair)):
        return
    area = 0.5 + np.sign(scores.diagonal() - scores).sum(where=is_pair) / (2 * pairs)
    count, classes = len(held.codes), len(np.unique(held.codes))
    deviation = np.sqrt((count + 1) / (12 * pairs) * classes / (classes - 1))
    if area < np.clip(_USEFUL_AREA - 3.5 * deviation, 0.5 - 2 * deviation, 0.5 + 2 * deviation):
        right = np.mean(held.proba.argmax(axis=1) == held.codes)
        baseline = np.bincount(held.codes).max() / count
        warn(
            f"Held-out labels do no better than chance, allowing for luck: {right:.0%} of "
            f"{count:,} are right, and always naming the commonest class gets {baseline:.0%}. "
            "Check that the labels line up with the rows, that the features bear on them, and that "
            "a supplied graph holds similarities, not distances.",
            ChanceWarning,
        )

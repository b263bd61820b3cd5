"""Every constant of the default method, with its reason. `nox -s ablation` varies them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_ALWAYS = -1.0  # for a model that speaks for rows which no label, held out or not, can reach


class Pooling(NamedTuple):
    """How one model's log scores enter the pool."""

    weight: float
    """Its weight before any held-out label is seen. At 0 it does not run."""
    floor: float
    """No class scores more than this below the best, so that no model has a veto."""
    least_information: float
    """The nats a row that it must add on held-out labels to be worth running on all rows.
    On plain data all models of the features add little, and all run."""
    replaces: float = 0.0
    """The share of the other models' weights that it takes over, because it repeats them."""
    plain: float = 1.0
    """The factor on `weight` for plain data, whose graph says little, as in most tables."""


class Settings(NamedTuple):
    # The graph leads until labels say otherwise: with one label a class it is far the best.
    diffusion: Pooling = Pooling(3.0, 12.0, 0, plain=0.03)
    ridge: Pooling = Pooling(0.5, 2.0, 0.002, plain=0.5)
    forest: Pooling = Pooling(0.4, 4.0, 0.02, plain=2.1)  # the dearest, so it must add the most
    discriminant: Pooling = Pooling(0.35, 30.0, 0.002, plain=0.5)  # a normal model is too sure
    smoothing: Pooling = Pooling(1.2, 12.0, 0.002, replaces=0.6)
    predictions: Pooling = Pooling(1.0, 9.0, _ALWAYS)
    smoothed_predictions: Pooling = Pooling(3.0, 12.0, _ALWAYS, replaces=0.7)
    # These two run on a supplied graph with features, where they repeat much of the diffusion.
    convolution: Pooling = Pooling(8.0, 2.0, _ALWAYS, replaces=0.9)
    convolved_discriminant: Pooling = Pooling(0.35, 30.0, 0.002)
    refinements: int = 2
    """Rounds of self-training and smoothing, where no held-out label can say when to stop."""
    most_refinements: int = 6
    least_gain: float = 0.02
    """Otherwise they go on while a round takes this many nats off the held-out loss."""

    folds: int = 4
    """More would leave the models more labels, but gain only 0.1 point."""
    fewest_held_out: int = 10
    most_held_out: int = 2000
    """Five weights need no more."""
    sample_rows: tuple[int, int] = 2**12, 2**15
    sample_rows_a_class: tuple[int, int] = 32, 200
    """Folds run on a sample, in which a class fills many neighbourhoods, or at least two."""
    fold_scores: int = 2**23
    """Rows x classes over all folds. Beyond this only some folds run."""
    training_rows: int = 2**16
    """The most labels that a model of the features is trained on."""

    weight_spread: float = 1.0
    """The prior deviation of a log weight: 30 labels can then hand the lead to another model."""
    plain_spread: float = 0.4
    """That for plain data, on which the best weights differ less from set to set."""
    plain_log_odds: tuple[float, float] = -3.0, 3.0
    """That the data are plain, before any label is seen: in general, and for mixed columns."""
    common_spread: float = 0.4
    """The prior deviation of the log of a factor that all weights share."""
    loss_floor: float = 0.03
    """Added to each probability in the log loss. On a curved class the graph is now and then sure
    and wrong, and without this a few such labels would cost it the lead."""
    cooling: float = 0.5
    """The usual last factor on fitted weights, since self-training makes the pool too sure.
    Plain data need none."""
    fitted_sharpness: float = 0.85
    """The usual power on the final probabilities: weights from few labels are themselves unsure."""
    sharpness: tuple[float, float] = 0.3, 0.12
    """The power where no label can be held out to calibrate them: in general, and for mixed
    columns, on which the graph is far less often right."""

    firmness: float = 3.0
    """How hard known class shares pull on the probabilities, against the models' own offsets."""
    half_firm_labels: float = 5.0
    """The labels a class at which shares from counts pull half as hard as that."""
    prior_firmness: float = 20.0
    most_offset: float = 9.0
    """In nats. Shares move a doubtful border, and do not break into a clear cluster."""
    data_strength: float = 20.0
    """The labels a class that the unlabelled rows are worth in estimating the shares, where the
    graph is fully trusted. Where it is not, their probabilities mostly show the models' bias."""
    em_steps: int = 2
    """More would turn the models' own bias into class sizes."""

    ridge_penalty: float = 1.0
    """For rows of unit length. Accuracy is flat from 0.3 to 3."""
    ridge_balance: float = 0.5
    """A label weighs its class's count to minus this power: halfway to classes of equal weight."""
    trees: int = 128
    """Shared out among the folds, and as many again for all rows."""
    tree_classes: int = 64
    """Beyond this many classes a tree costs about their square, so there are that many fewer."""
    tree_columns: int = 128
    tree_work: int = 2**20
    """Labels x columns x classes that one split may examine; it tries up to half the columns."""
    sharpening: float = 1.25
    """The power of the probabilities that self-training learns from, to favour the sure rows.
    Long documents gain from it, but at 1.5 the largest class can swallow another."""
    smoothing_alpha: float = 0.9
    smoothing_steps: int = 4
    """More would cost time and gain nothing."""
    distrust: float = 0.5
    """Under this share of its usual weight, the graph no longer leaves an island unlabelled."""
    copy_doubt: float = 0.9
    """The votes that the pool has among equal rows. Under 1, a single label decides."""

    guess_noise: float = 0.25
    """The odds that a guess is drawn at random, which bounds what a sure guess can say."""
    guess_steps: int = 10
    seeds: int = 5
    seed_weight: float = 0.05
    """Without labels, so many guessed rows stand in for those of a class, at this share of the
    weight: they matter only where there is no guess nearby."""
    fitted_guesses: float = 2.0
    """The standard errors by which guesses must look better on labelled rows to be set aside."""
    unchecked_weight: float = 0.15
    """That of a row's own guess in such a case: under that of its neighbours' guesses."""
    convolution_penalty: float = 5.0
    """Neighbouring labels share most of their features, so each says less than in `ridge`."""
    convolution_alpha: float = 0.9
    convolution_steps: int = 10
    convolution_columns: int = 256
    """Wider features are cut to their leading directions, since spreading makes them dense."""

    novelty_signs: tuple[tuple[float, float], ...] = (1.0, 0.02), (0.55, 0.05), (0.65, 0.5)
    """Distance, faintness and doubt: each one's weight, and what is added to its spread."""
    faint_support: float = 0.001
    least_doubt: float = 0.001
    """Less label mass or doubt than these is no more telling."""
    least_spread: float = 0.5
    """Of the signs' sum, so that rounding is not magnified where all rows are alike."""
    novelty_steps: int = 6
    """A class is a neighbourhood, so the signs are averaged over walks this long."""
    own_distance: float = 0.15
    """The share of its distance that a row does not take from its neighbours."""
    fence: float = 0.98
    beyond_fence: float = 14.0
    least_fence: float = 0.05
    """Past this quantile of the distances, a row's outlyingness grows by so much for each time
    that it goes as far again from their median. That catches a class that only new rows have."""
    novel_score: float = 4.0
    novel_score_spread: float = 2.0
    """The prior on the outlyingness at which half of the rows are novel."""
    least_flattening: float = 0.5
    """Novelty rests on the graph's distances, so it flattens this little where they mislead."""
    allowed_novelty: float = 0.5
    """Of held-out labels' mean novelty: calibration allows for that much, so it does not flatten.
    At 1, over a tenth of novel rows stay above 0.9; at 0, known rows lose confidence."""
    prior_drift: float = 0.1
    """The share of a class's mean probability that flattening may move, if a prior was given."""
    stray_labels: float = 0.02
    """The share of labels that may lie anywhere, as wrong ones do."""
    wrong_labels: float = 0.03
    wrong_labels_spread: float = 1.2
    """The prior median of the share of wrong labels, and the deviation of its logarithm."""

    dense_scores: int = 2**24
    dense_classes: int = 64
    candidates: int = 16
    """Beyond both of those, each row keeps this many classes, so that time stays near linear."""
    sparse_steps: int = 8
    pruning: float = 0.3
    """A sparse diffusion takes so many steps, and drops scores under this share of a row's best."""

    def graph_trust(self, weights: Mapping[str, Any]) -> Any:
        """The weights of the models that follow edges, as shares of their usual ones, up to 1."""
        names = "diffusion", "convolution"
        return np.minimum(sum(weights.get(n, 0) / (getattr(self, n).weight or 1) for n in names), 1)


SETTINGS = Settings()

"""What users pass in, checked once and put in one form."""

from gbssl.inputs.features import Features, as_array, as_features
from gbssl.inputs.labels import DEFAULT_MARKERS, Labels, as_labels, as_vector, is_unlabeled
from gbssl.inputs.prior import as_prior

__all__ = [
    "DEFAULT_MARKERS",
    "Features",
    "Labels",
    "as_array",
    "as_features",
    "as_labels",
    "as_prior",
    "as_vector",
    "is_unlabeled",
]

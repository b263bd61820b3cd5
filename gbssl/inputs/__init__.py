"""What users pass in, checked once and put in one form."""

from gbssl.inputs.features import FeatureInfo, Features, as_array, as_features, result_dtype
from gbssl.inputs.labels import DEFAULT_MARKERS, Labels, as_labels, as_vector, is_unlabeled
from gbssl.inputs.prior import as_prior

__all__ = [
    "DEFAULT_MARKERS",
    "FeatureInfo",
    "Features",
    "Labels",
    "as_array",
    "as_features",
    "as_labels",
    "as_prior",
    "as_vector",
    "is_unlabeled",
    "result_dtype",
]

"""What users pass in, checked once and put in one form."""

from gbssl.inputs.classes import Classes
from gbssl.inputs.features import (
    FeatureInfo,
    Features,
    as_array,
    as_features,
    refuse_annotated,
    result_dtype,
)
from gbssl.inputs.frames import (
    as_frame,
    cells_of,
    column_names,
    column_of,
    is_frame,
    is_raw,
    is_texts,
    match_columns,
    saved_index,
    with_columns,
)
from gbssl.inputs.labels import DEFAULT_MARKERS, Labels, as_labels, as_vector, is_unlabeled
from gbssl.inputs.leaks import label_columns
from gbssl.inputs.prior import as_prior
from gbssl.inputs.stamps import Encoding, stamp_of, stamped

__all__ = [
    "DEFAULT_MARKERS",
    "Classes",
    "Encoding",
    "FeatureInfo",
    "Features",
    "Labels",
    "as_array",
    "as_features",
    "as_frame",
    "as_labels",
    "as_prior",
    "as_vector",
    "cells_of",
    "column_names",
    "column_of",
    "is_frame",
    "is_raw",
    "is_texts",
    "is_unlabeled",
    "label_columns",
    "match_columns",
    "refuse_annotated",
    "result_dtype",
    "saved_index",
    "stamp_of",
    "stamped",
    "with_columns",
]

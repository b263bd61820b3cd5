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
from gbssl.inputs.guesses import Guesses, as_guesses
from gbssl.inputs.ids import as_index, as_rows, distinct_ids, rows_of
from gbssl.inputs.labels import (
    DEFAULT_MARKERS,
    Labels,
    as_labels,
    as_vector,
    check_classes,
    is_unlabeled,
    read_labels,
)
from gbssl.inputs.leaks import label_columns
from gbssl.inputs.prior import as_prior
from gbssl.inputs.stamps import Encoding, stamp_of, stamped
from gbssl.inputs.start import Start

__all__ = [
    "DEFAULT_MARKERS",
    "Classes",
    "Encoding",
    "FeatureInfo",
    "Features",
    "Guesses",
    "Labels",
    "Start",
    "as_array",
    "as_features",
    "as_frame",
    "as_guesses",
    "as_index",
    "as_labels",
    "as_prior",
    "as_rows",
    "as_vector",
    "cells_of",
    "check_classes",
    "column_names",
    "column_of",
    "distinct_ids",
    "is_frame",
    "is_raw",
    "is_texts",
    "is_unlabeled",
    "label_columns",
    "match_columns",
    "read_labels",
    "refuse_annotated",
    "result_dtype",
    "rows_of",
    "saved_index",
    "stamp_of",
    "stamped",
    "with_columns",
]

"""Tables, texts and images as features. Importing this loads pandas, Arrow and scikit-learn."""

from gbssl.encoding.cells import (
    TEXT,
    as_text,
    cell_text,
    counted,
    distinct,
    find_column,
    fold,
    is_blank,
    is_text,
    listing,
    narrowed,
    plain,
    quoted,
)
from gbssl.encoding.descriptions import described
from gbssl.encoding.encoder import Encoder, encode, encoder_for
from gbssl.encoding.layout import Column, describe
from gbssl.encoding.numbers import MISSING, NOT_A_NUMBER, decimal_mark, is_number
from gbssl.encoding.readers import Images, Numbers, Texts
from gbssl.encoding.saved import SavedEncoder
from gbssl.encoding.tables import as_table, places
from gbssl.encoding.terms import joined_tokens
from gbssl.encoding.tokens import Document, caseless, count_all, count_known, tokenize

__all__ = [
    "MISSING",
    "NOT_A_NUMBER",
    "TEXT",
    "Column",
    "Document",
    "Encoder",
    "Images",
    "Numbers",
    "SavedEncoder",
    "Texts",
    "as_table",
    "as_text",
    "caseless",
    "cell_text",
    "count_all",
    "count_known",
    "counted",
    "decimal_mark",
    "describe",
    "described",
    "distinct",
    "encode",
    "encoder_for",
    "find_column",
    "fold",
    "is_blank",
    "is_number",
    "is_text",
    "joined_tokens",
    "listing",
    "narrowed",
    "places",
    "plain",
    "quoted",
    "tokenize",
]

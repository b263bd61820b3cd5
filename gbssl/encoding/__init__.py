"""Mixed tables as features, and the cells of tables."""

from gbssl._support import needs_extra

with needs_extra("cli"):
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
    from gbssl.encoding.features import build_features, describe, encode, find_roles, places
    from gbssl.encoding.numbers import MISSING, NOT_A_NUMBER, decimal_mark, is_number
    from gbssl.encoding.roles import Role
    from gbssl.encoding.words import joined

__all__ = [
    "MISSING",
    "NOT_A_NUMBER",
    "TEXT",
    "Role",
    "as_text",
    "build_features",
    "cell_text",
    "counted",
    "decimal_mark",
    "describe",
    "distinct",
    "encode",
    "find_column",
    "find_roles",
    "fold",
    "is_blank",
    "is_number",
    "is_text",
    "joined",
    "listing",
    "narrowed",
    "places",
    "plain",
    "quoted",
]

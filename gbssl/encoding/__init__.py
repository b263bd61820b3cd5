"""Mixed tables: as features, and in files."""

from gbssl._support.extras import needs_extra

with needs_extra("cli"):
    from gbssl.encoding.features import encode

__all__ = ["encode"]

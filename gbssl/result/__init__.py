"""The result, and what a user can ask of it."""

from gbssl.result.evaluation import accuracy_of
from gbssl.result.report import Report
from gbssl.result.result import Result

__all__ = ["Report", "Result", "accuracy_of"]

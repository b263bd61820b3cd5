"""The result, and what a user can ask of it."""

from gbssl.result.evaluation import accuracy_of
from gbssl.result.model import Model
from gbssl.result.report import Report
from gbssl.result.result import Result
from gbssl.result.storage import load

__all__ = ["Model", "Report", "Result", "accuracy_of", "load"]

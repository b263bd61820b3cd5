"""The result, and what a user can ask of it."""

from gbssl.result.acceptance import find_threshold
from gbssl.result.evaluation import Evaluation
from gbssl.result.model import Model
from gbssl.result.report import Report
from gbssl.result.result import Result
from gbssl.result.storage import load

__all__ = ["Evaluation", "Model", "Report", "Result", "find_threshold", "load"]

"""The frozen values that every layer shares."""

from gpuwhy.model.errors import InputError
from gpuwhy.model.facts import Fact, Value
from gpuwhy.model.report import LANGUAGES, Choice, Evidence, Finding, Fix, Question, Report, Section

__all__ = [
    "LANGUAGES",
    "Choice",
    "Evidence",
    "Fact",
    "Finding",
    "Fix",
    "InputError",
    "Question",
    "Report",
    "Section",
    "Value",
]

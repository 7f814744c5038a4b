"""The base of every assay's flags, so that a flag and its meaning are written in one place."""

from enum import StrEnum
from typing import Self


class ExplainedFlag(StrEnum):
    """Members are written as `NAME = "value", "What it means for the row's numbers."`."""

    explanation: str

    def __new__(cls, value: str, explanation: str = "") -> Self:
        flag = str.__new__(cls, value)
        flag._value_, flag.explanation = value, explanation
        return flag

    @classmethod
    def explanations(cls) -> dict[str, str]:
        """Each flag's value with its meaning, in order."""
        return {flag.value: flag.explanation for flag in cls}

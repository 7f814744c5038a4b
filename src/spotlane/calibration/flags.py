"""The doubts that a concentration, a standard or a curve can carry."""

from enum import StrEnum


class Flag(StrEnum):
    """A row has the first flag that applies to it."""

    NO_SIGNAL = "no_signal"
    NO_CURVE = "no_curve"
    SATURATED = "saturated"
    HOOK = "hook"
    ABOVE_RANGE = "above_range"
    BELOW_LOD = "below_lod"
    BELOW_RANGE = "below_range"
    DOUBTFUL_SIGNAL = "doubtful_signal"
    HOOK_RISK = "hook_risk"
    BELOW_LLOQ = "below_lloq"
    ABOVE_ULOQ = "above_uloq"
    OUTLIER = "outlier"
    POOR_RECOVERY = "poor_recovery"
    TOO_FEW_STANDARDS = "too_few_standards"
    NO_RESPONSE = "no_response"
    POOR_FIT = "poor_fit"
    OK = "ok"

    @property
    def explanation(self) -> str:
        """What the flag means for the row's numbers."""
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Flag.NO_SIGNAL: "Nothing was measured.",
    Flag.NO_CURVE: "The analyte has no usable curve; the table of curves says why.",
    Flag.SATURATED: "The detector clipped, so the signal is too low. Scan again at a lower gain.",
    Flag.HOOK: "The curve turns back at high dose, so a strong signal fits two concentrations. "
    "Measure such a sample again, more diluted.",
    Flag.ABOVE_RANGE: "The signal lies beyond the highest standard. Dilute the sample further.",
    Flag.BELOW_LOD: "The signal cannot be told from a blank.",
    Flag.BELOW_RANGE: "The analyte is there, but below the lowest standard.",
    Flag.DOUBTFUL_SIGNAL: "The signal was flagged when it was measured: see signal_flag.",
    Flag.HOOK_RISK: "The curve turns back at high dose. The value holds only if the sample is "
    "not far above the highest standard; a second dilution would show that.",
    Flag.BELOW_LLOQ: "Below the lower limit of quantification: a rough value.",
    Flag.ABOVE_ULOQ: "Above the upper limit of quantification: a rough value.",
    Flag.OUTLIER: "This standard lies far off the curve of the others, and was left out of it.",
    Flag.POOR_RECOVERY: "Read back from the curve, this standard misses its known concentration.",
    Flag.TOO_FEW_STANDARDS: "There are too few usable concentrations to fit and check a curve.",
    Flag.NO_RESPONSE: "The standards' signals do not follow their concentration.",
    Flag.POOR_FIT: "Too few standards are read back accurately and precisely to trust the curve.",
    Flag.OK: "Nothing casts doubt on it.",
}

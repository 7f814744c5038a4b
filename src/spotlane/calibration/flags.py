"""The doubts that a concentration, a standard or a curve can carry."""

from spotlane.flags import ExplainedFlag


class Flag(ExplainedFlag):
    """A row has the first flag that applies to it."""

    NO_SIGNAL = ("no_signal", "Nothing was measured.")
    NO_CURVE = ("no_curve", "The analyte has no usable curve; the table of curves says why.")
    SATURATED = (
        "saturated",
        "The detector clipped, so the signal is too low. Scan again at a lower gain.",
    )
    HOOK = (
        "hook",
        "The curve turns back at high dose, so a strong signal fits two concentrations. Measure "
        "such a sample again, more diluted.",
    )
    ABOVE_RANGE = (
        "above_range",
        "The signal lies beyond the highest standard. Dilute the sample further.",
    )
    BELOW_LOD = ("below_lod", "The signal cannot be told from a blank.")
    BELOW_RANGE = ("below_range", "The analyte is there, but below the lowest standard.")
    DOUBTFUL_SIGNAL = (
        "doubtful_signal",
        "The signal was flagged when it was measured: see signal_flag.",
    )
    HOOK_RISK = (
        "hook_risk",
        "The curve turns back at high dose. The value holds only if the sample is not far above "
        "the highest standard; a second dilution would show that.",
    )
    BELOW_LLOQ = ("below_lloq", "Below the lower limit of quantification: a rough value.")
    ABOVE_ULOQ = ("above_uloq", "Above the upper limit of quantification: a rough value.")
    OUTLIER = (
        "outlier",
        "This standard lies far off the curve of the others, and was left out of it.",
    )
    POOR_RECOVERY = (
        "poor_recovery",
        "Read back from the curve, this standard misses its known concentration.",
    )
    TOO_FEW_STANDARDS = (
        "too_few_standards",
        "There are too few usable concentrations to fit and check a curve.",
    )
    NO_RESPONSE = ("no_response", "The standards' signals do not follow their concentration.")
    POOR_FIT = (
        "poor_fit",
        "Too few standards are read back accurately and precisely to trust the curve.",
    )
    OK = ("ok", "Nothing casts doubt on it.")

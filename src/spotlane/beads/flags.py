"""The doubts that a bead or an analyte can carry."""

from spotlane.flags import ExplainedFlag


class Flag(ExplainedFlag):
    """The values of a `flag` column. A bead with several doubts shows the earliest of them."""

    OK = ("ok", "Nothing is in doubt.")
    REJECTED = ("rejected", "Rejected by hand, and not counted.")
    UNMAPPED = ("unmapped", "A bead that is not in the map. It has no analyte.")
    UNVERIFIED = (
        "unverified",
        "The beads around it do not follow the map, so its place is in doubt. Not counted.",
    )
    UNCERTAIN_BATCH = (
        "uncertain_batch",
        "The series does not settle that it is a bead, or when it came. Not counted.",
    )
    EDGE = ("edge", "Part of it lies outside the picture. Not counted.")
    OVERLAPPED = (
        "overlapped",
        "A bead that is not in the map covers part of its place. Not counted.",
    )
    WASHED_OFF = (
        "washed_off",
        "Its place is dark, though its analyte's other beads are lit. Not counted.",
    )
    OUTLIER = ("outlier", "Far brighter or dimmer than its analyte's other beads. Not counted.")
    SATURATED = ("saturated", "Pixels reach the detector's ceiling, so the signal is too low.")
    FEW_BEADS = ("few_beads", "The analyte has too few usable beads.")
    INCONSISTENT = (
        "inconsistent",
        "The analyte's beads disagree: another level fits them about as well, most of them are "
        "gone, or many are outliers.",
    )

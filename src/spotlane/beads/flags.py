"""The doubts that a bead or an analyte can carry."""

from enum import StrEnum


class Flag(StrEnum):
    """The values of a `flag` column. A bead with several doubts shows the earliest of them."""

    OK = "ok"
    REJECTED = "rejected"
    UNMAPPED = "unmapped"
    UNVERIFIED = "unverified"
    UNCERTAIN_BATCH = "uncertain_batch"
    EDGE = "edge"
    OVERLAPPED = "overlapped"
    WASHED_OFF = "washed_off"
    OUTLIER = "outlier"
    SATURATED = "saturated"
    FEW_BEADS = "few_beads"
    INCONSISTENT = "inconsistent"

    @property
    def explanation(self) -> str:
        """What the flag means, in a sentence or two."""
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Flag.OK: "Nothing is in doubt.",
    Flag.REJECTED: "Rejected by hand, and not counted.",
    Flag.UNMAPPED: "A bead that is not in the map. It has no analyte.",
    Flag.UNVERIFIED: "The beads around it do not follow the map, so its place is in doubt. "
    "Not counted.",
    Flag.UNCERTAIN_BATCH: "The series does not settle in which picture it first appears. "
    "Not counted.",
    Flag.EDGE: "Part of it lies outside the picture. Not counted.",
    Flag.OVERLAPPED: "A bead that is not in the map covers part of its place. Not counted.",
    Flag.WASHED_OFF: "Its place is dark, though its analyte's other beads are lit. Not counted.",
    Flag.OUTLIER: "Far brighter or dimmer than its analyte's other beads. Not counted.",
    Flag.SATURATED: "Pixels reach the detector's ceiling, so the signal is too low.",
    Flag.FEW_BEADS: "The analyte has too few usable beads.",
    Flag.INCONSISTENT: "The analyte's beads disagree: another level fits them about as well, "
    "most of them are gone, or many are outliers.",
}

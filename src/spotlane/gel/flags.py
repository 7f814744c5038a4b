"""The doubts that a band or a lane can carry."""

from spotlane.flags import ExplainedFlag

# A lane that is less sure than this is as likely to be wrong as right.
DOUBTFUL_BELOW = 0.5


class Flag(ExplainedFlag):
    """Gravest first: a row's `flag` is the first that applies, and its `flags` lists them all."""

    DOUBTFUL_LANE = ("doubtful_lane", "The lane may not be followed rightly from end to end.")
    SATURATED = ("saturated", "The detector clipped here, so the volume is too low.")
    TRUNCATED = (
        "truncated",
        "Part of the band is off the image, on missing pixels or past the lane's end.",
    )
    PULL_UP = ("pull_up", "It may be the echo of a much stronger band of another dye.")
    ARTEFACT = (
        "artefact",
        "It may be a well, front, rim, label or dirt, and is left out of its lane's total.",
    )
    UNSIZED = ("unsized", "No lane of this tier fits the ladder, so there is no size.")
    DOUBTFUL_LADDER = (
        "doubtful_ladder",
        "The size rests on a lane that fits the ladder only loosely.",
    )
    BORROWED_STANDARD = (
        "borrowed_standard",
        "The lane's own standard does not fit; other lanes gave the size.",
    )
    EXTRAPOLATED = (
        "extrapolated",
        "The band ran outside the ladder's range, so its size is a guess.",
    )
    ROUGH_SIZE = (
        "rough_size",
        "The size's standard error is over 5%, as happens far from a ladder lane.",
    )
    BAD_CONTROL = ("bad_control", "The lane's loading control is missing or saturated.")
    UNEVEN = (
        "uneven",
        "Over a tenth of the volume lies in bright specks, as with dust on the band.",
    )
    FAINT = ("faint", "The band barely stands out of the noise.")
    DIFFUSE = ("diffuse", "It is more a smear than a band, so its borders and its size are vague.")
    OVERLAP = (
        "overlap",
        "The band runs into a neighbour, and they were parted at the dip between them.",
    )
    OK = ("ok", "Nothing casts doubt on it.")

    @property
    def bit(self) -> int:
        """The flag's place in a bit mask."""
        return _BITS[self]


def flag_names(mask: int) -> list[str]:
    """The names of the flags in a bit mask, gravest first; ["ok"] if there is none."""
    return [flag.value for flag in Flag if mask & flag.bit] or [Flag.OK.value]


_BITS = {flag: 1 << place for place, flag in enumerate(Flag)}

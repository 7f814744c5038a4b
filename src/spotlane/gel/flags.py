"""The doubts that a band or a lane can carry."""

from enum import StrEnum

# A lane that is less sure than this is as likely to be wrong as right.
DOUBTFUL_BELOW = 0.5


class Flag(StrEnum):
    """Gravest first: a row's `flag` is the first that applies, and its `flags` lists them all."""

    DOUBTFUL_LANE = "doubtful_lane"
    SATURATED = "saturated"
    TRUNCATED = "truncated"
    PULL_UP = "pull_up"
    ARTEFACT = "artefact"
    UNSIZED = "unsized"
    DOUBTFUL_LADDER = "doubtful_ladder"
    BORROWED_STANDARD = "borrowed_standard"
    EXTRAPOLATED = "extrapolated"
    ROUGH_SIZE = "rough_size"
    BAD_CONTROL = "bad_control"
    UNEVEN = "uneven"
    FAINT = "faint"
    DIFFUSE = "diffuse"
    OVERLAP = "overlap"
    OK = "ok"

    @property
    def bit(self) -> int:
        """The flag's place in a bit mask."""
        return _BITS[self]

    @property
    def explanation(self) -> str:
        """What the flag means for the row's numbers."""
        return _EXPLANATIONS[self]


def flag_names(mask: int) -> list[str]:
    """The names of the flags in a bit mask, gravest first; ["ok"] if there is none."""
    return [flag.value for flag in Flag if mask & flag.bit] or [Flag.OK.value]


_BITS = {flag: 1 << place for place, flag in enumerate(Flag)}
_EXPLANATIONS = {
    Flag.DOUBTFUL_LANE: "The lane may not be followed rightly from end to end.",
    Flag.SATURATED: "The detector clipped here, so the volume is too low.",
    Flag.TRUNCATED: "Part of the band is off the image, on missing pixels or past the lane's end.",
    Flag.PULL_UP: "It may be the echo of a much stronger band of another dye.",
    Flag.ARTEFACT: "It may be a well, front or rim: it ends the lane, or runs on beside it.",
    Flag.UNSIZED: "No lane of this tier fits the ladder, so there is no size.",
    Flag.DOUBTFUL_LADDER: "The size rests on a lane that fits the ladder only loosely.",
    Flag.BORROWED_STANDARD: "The lane's own standard does not fit; other lanes gave the size.",
    Flag.EXTRAPOLATED: "The band ran outside the ladder's range, so its size is a guess.",
    Flag.ROUGH_SIZE: "The size's standard error is over 5%, as happens far from a ladder lane.",
    Flag.BAD_CONTROL: "The lane's loading control is missing or saturated.",
    Flag.UNEVEN: "Over a tenth of the volume lies in bright specks, as with dust on the band.",
    Flag.FAINT: "The band barely stands out of the noise.",
    Flag.DIFFUSE: "It is more a smear than a band, so its borders and its size are vague.",
    Flag.OVERLAP: "The band runs into a neighbour, and they were parted at the dip between them.",
    Flag.OK: "Nothing casts doubt on it.",
}

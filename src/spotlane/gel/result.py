"""What a gel analysis gives."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from spotlane.arrays import Floats
from spotlane.gel.amounts import mass_warnings
from spotlane.gel.bands.artefacts import find_artefacts
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.lanes import Gel
from spotlane.gel.settings import GelSettings
from spotlane.gel.sizing.catalogue import Ladder
from spotlane.gel.sizing.scale import Sizing, size_lanes
from spotlane.gel.sizing.standards import LadderChoice
from spotlane.gel.tables import band_table, lane_table, trace_table
from spotlane.io.images import Image

# With this share of the lanes' rows at exactly zero, the background was cut off, not measured.
BLANKED = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class GelResult:
    """The lanes and bands of one gel. docs/gels.md explains every column and flag.

    Attributes:
        bands: One row per band: lane, channel, x, y, size, volume, share, mass, flag and more.
        lanes: One row per loaded lane: lane, tier, well, confidence, ladder and more.
        gel: The prepared signal, and in `gel.lanes` the lanes' splines.
        measured: Each lane's profile, background and bands, as arrays.
        choices: What a person has said about each lane and the ladder.
        sizing: The ladder, the lanes that hold it, and each lane's scale.
        timings: Seconds for each step.
    """

    bands: pl.DataFrame
    lanes: pl.DataFrame
    image: Image
    settings: GelSettings
    gel: Gel
    measured: tuple[LaneBands, ...]
    choices: tuple[LadderChoice, ...]
    sizing: Sizing
    warnings: tuple[str, ...]
    timings: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<GelResult: {self.lanes.height} lanes, {self.bands.height} bands>"

    @property
    def channels(self) -> tuple[str, ...]:
        """A name for each channel or dye; the `channel` column counts them from 1."""
        return self.gel.channels

    @cached_property
    def tracks(self) -> Floats:
        """(lanes, H): each lane's x at every image row, NaN outside its tier."""
        return self.gel.tracks

    @cached_property
    def traces(self) -> pl.DataFrame:
        """Each lane's profile: lane, y, x, size, signal_<channel> and background_<channel>."""
        return trace_table(self.gel, self.measured, self.sizing)

    @cached_property
    def outlines(self) -> Floats:
        """(bands, 10, 2): the x and y of a polygon round each row of `bands`."""
        return np.concatenate([np.empty((0, 10, 2)), *(lane.outlines() for lane in self.measured)])

    def geometry(self) -> dict[str, Any]:
        """The lanes, the ladder and the crosstalk, as plain values for JSON."""
        ladder, crosstalk = self.sizing.ladder, self.gel.crosstalk
        return {
            "polarity": "dark" if self.gel.dark else "bright",
            "lanes": [lane.geometry() for lane in self.gel.lanes],
            "crosstalk": None if crosstalk is None else crosstalk.round(4).tolist(),
            "ladder": None if ladder is None else asdict(ladder),
            "ladder_lanes": [index + 1 for index in sorted(self.sizing.standards)],
        }


def assemble(
    image: Image,
    settings: GelSettings,
    gel: Gel,
    measured: Sequence[LaneBands],
    choices: Sequence[LadderChoice],
    ladder: Ladder | None,
    timings: dict[str, float],
) -> GelResult:
    """Size measured lanes and put them in tables: the last step of an analysis and of an edit."""
    sizing = size_lanes(gel, measured, choices, ladder, settings.ladder_channel)
    artefacts = find_artefacts(gel, measured)
    for index, standard in sizing.standards.items():
        artefacts[index][standard.bands] = False  # a rung is real, whatever it looks like
    bands = band_table(gel, measured, artefacts, sizing, settings, image.valid)
    lanes = lane_table(gel, measured, artefacts, sizing)
    warnings = [*image.warnings, *gel.warnings, *sizing.warnings]
    warnings += mass_warnings(gel, measured, sizing)
    if doubtful := lanes.filter(pl.col("confidence") < DOUBTFUL_BELOW)["lane"].to_list():
        warnings.append(f"Check these lanes on the image: {', '.join(map(str, doubtful))}.")
    if _is_blanked(measured):
        warnings.append(
            "The background is clipped to one value, which hides the base of every band. "
            "Weak bands read too low; use an export without contrast adjustment."
        )
    if settings.normalize != "none" and bands.height and bands["normalized"].is_null().all():
        warnings.append("No lane has a loading control where it was said to be.")
    return GelResult(
        bands=bands,
        lanes=lanes,
        image=image,
        settings=settings,
        gel=gel,
        measured=tuple(measured),
        choices=tuple(choices),
        sizing=sizing,
        warnings=tuple(warnings),
        timings=timings,
    )


def _is_blanked(lanes: Sequence[LaneBands]) -> bool:
    """Whether any channel's background was cut off. One that is blank throughout is just unused."""
    if not lanes:
        return False
    zeros = np.mean([(lane.profile == 0).mean(axis=1) for lane in lanes], axis=0)
    return bool(((zeros > BLANKED) & (zeros < 1)).any())

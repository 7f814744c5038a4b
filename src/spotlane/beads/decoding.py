"""From a read-out and a map to a signal per analyte."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from spotlane.beads.detection import Beads, ModelSource, find_beads
from spotlane.beads.flags import Flag
from spotlane.beads.maps import BeadMap, MapSource, read_maps
from spotlane.beads.matching import (
    FEWEST_BEADS,
    Match,
    Pattern,
    as_points,
    match_among,
    refuse_full_lattice,
    within_footprint,
)
from spotlane.beads.measurement import measure_map
from spotlane.beads.settings import DecodeSettings
from spotlane.beads.summary import summarise
from spotlane.errors import AnalysisError
from spotlane.io.images import Image, ImageSource, read_image
from spotlane.progress import Stopwatch

# A map that holds fewer of the beads seen in its area agrees with them in something else, such as
# the marks that every well of a chip has.
_LEAST_EXPLAINED = 0.15
# Shares above which a warning is due.
_MANY_FOREIGN, _MANY_UNVERIFIED = 0.5, 0.02


@dataclass(frozen=True, eq=False)
class Result:
    """A decoded read-out.

    Attributes:
        beads: Every mapped bead in view, in batch order, then the beads that are not in the map:
            x, y, radius, batch, analyte, signal, background, residual_x, residual_y, flag.
        analytes: In batch order: batch, analyte, count, signal, cv, standard_error, in_view,
            washed_off, outliers, flag.
        well: The name of the map that matched; for a nameless one its number, as in "map 2".
        bead_map: That map.
        match: How the detected beads (the query) lie in that map's kept beads.
        measured: `beads` before the beads of an analyte were compared; edits start from it.
        noise: The standard deviation of an empty place's signal.
    """

    beads: pl.DataFrame
    analytes: pl.DataFrame
    well: str
    bead_map: BeadMap
    match: Match
    measured: pl.DataFrame
    noise: float
    image: Image
    settings: DecodeSettings
    warnings: tuple[str, ...]
    timings: dict[str, float]

    def geometry(self) -> dict[str, Any]:
        """The well and the match, as plain values."""
        path = self.bead_map.path
        return {"well": self.well, "map": path and str(path), "match": self.match.geometry()}


def decode(
    image: ImageSource, bead_map: MapSource, model: ModelSource = None, **options: Any
) -> Result:
    """Find a read-out's beads in a map, and measure each analyte.

    Args:
        image: A picture of any part of the well, at any scale and rotation, perhaps mirrored.
        bead_map: A map or its file; or several, or a folder of them, if the well is not known.
        model: A lab's own bead model or its file, from `train`.
        options: Fields of `DecodeSettings`.

    Raises:
        AnalysisError: If the picture matches no map, or more than one.
    """
    settings = DecodeSettings.build(**options)
    watch = Stopwatch()
    with watch.step("Reading the map and the image"):
        maps, picture = read_maps(bead_map), read_image(image, settings)
    with watch.step("Finding the beads"):
        found = find_beads(picture, settings, model)
    with watch.step("Matching them to the map"):
        chosen, match = _locate(maps, found, settings)
    with watch.step("Measuring the beads"):
        measured, noise = measure_map(picture, found, chosen, match)
        beads, analytes = summarise(measured, chosen.analytes, noise, settings.min_beads)
    warnings = (*picture.warnings, *_warnings(picture, found, beads))
    return Result(
        beads=beads,
        analytes=analytes,
        well=_name(chosen, maps),
        bead_map=chosen,
        match=match,
        measured=measured,
        noise=noise,
        image=picture,
        settings=settings,
        warnings=warnings,
        timings=watch.timings,
    )


def _locate(maps: list[BeadMap], found: Beads, settings: DecodeSettings) -> tuple[BeadMap, Match]:
    count = len(found.xy)
    if count < FEWEST_BEADS:
        raise AnalysisError(
            f"Only {count} beads were found, and it takes {FEWEST_BEADS} or more to place the "
            "image in its well. Check the focus and exposure, or use a wider view."
        )
    seen = Pattern(found.xy)
    matches = match_among([one.pattern for one in maps], seen, settings.matcher)
    matches = [(k, one) for k, one in matches if _explains(maps[k], one, found)]
    if not matches:
        refuse_full_lattice(seen, "the image")
        which = "the map" if len(maps) == 1 else f"any of the {len(maps)} maps"
        raise AnalysisError(
            f"The image's {count:,} beads do not match {which}. Check that the map is this "
            "well's, or give the folder that holds the maps of all wells."
        )
    best, match = matches[0]
    if len(matches) > 1:
        first, second = (maps[k].path or _name(maps[k], maps) for k, _ in matches[:2])
        raise AnalysisError(
            f"The image fits {first} in more than one way. Use a view of a less regular part."
            if best == matches[1][0]
            else f"The image matches both {first} and {second}. Keep one map of each well."
        )
    return maps[best], match


def _explains(bead_map: BeadMap, match: Match, found: Beads) -> bool:
    placed = within_footprint(bead_map.pattern, as_points(match.to_reference(found.xy)))
    return len(match.pairs) >= _LEAST_EXPLAINED * len(placed)


def _name(bead_map: BeadMap, maps: list[BeadMap]) -> str:
    return bead_map.name or f"map {maps.index(bead_map) + 1}"


def _warnings(image: Image, found: Beads, beads: pl.DataFrame) -> Iterable[str]:
    if len(image.channels) > 1 and not image.colour:
        yield (
            f"The signals are the mean of {len(image.channels)} channels. To measure one of "
            "them, name it in the channels option."
        )
    if beads["background"].median() == 0:
        yield (
            "The background is clipped at zero, so faint analytes read too low. Use the image "
            "as the camera recorded it, with no background subtracted."
        )
    if (foreign := beads["batch"].null_count()) > _MANY_FOREIGN * len(found.xy):
        yield (
            f"{foreign:,} of the {len(found.xy):,} beads found are not in the map. The map may "
            "lack a batch, the view may reach beyond it, or the beads may have moved."
        )
    if (astray := (beads["flag"] == Flag.UNVERIFIED.value).sum()) > _MANY_UNVERIFIED * len(beads):
        yield f"Part of the image does not follow the map, so {astray:,} beads there do not count."

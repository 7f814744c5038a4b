"""From a deposition series to the map of a well."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.beads.analyte_names import AnalyteSource, analyte_names
from spotlane.beads.arrivals import Arrivals, find_arrivals
from spotlane.beads.detection import ModelSource
from spotlane.beads.flags import Flag
from spotlane.beads.maps import DECIMALS, BeadMap
from spotlane.beads.registration import Sightings, register
from spotlane.beads.settings import EncodeSettings
from spotlane.errors import InputError
from spotlane.io.images import Image, ImageSource
from spotlane.limits import MAX_BATCHES, check_limit
from spotlane.progress import Stopwatch

Counts = NDArray[np.int64]

# The order is wrong where more beads vanish than appear, by this many standard deviations and by
# this share of a typical batch, which a picture that is merely dirty does not reach.
_DEVIATIONS, _SHARE_OF_BATCH = 4.0, 0.3
# Shares above which a warning is due: of beads lost or in doubt, and of a batch beside the usual.
_MANY, _SMALL_BATCH = 0.05, 0.1


def encode(
    images: Iterable[ImageSource],
    analytes: AnalyteSource = None,
    model: ModelSource = None,
    **options: Any,
) -> BeadMap:
    """Give each bead of a well the batch in which it first appears.

    Args:
        images: One picture after each batch, in order. The chip may move between them.
        analytes: The batches' names: a table's file, a list, or a mapping from batch to name.
        model: A lab's own bead model or its file, from `train`.
        options: Fields of `EncodeSettings`.

    Raises:
        InputError: If the series is out of order, or a picture adds no beads.
        AnalysisError: If a picture has no beads, or shows another well.
    """
    settings = EncodeSettings.build(**options)
    series = _as_series(images)
    names = analyte_names(analytes, len(series))
    watch = Stopwatch()
    with watch.step("Registering the series"):
        sightings = register(series, settings, model)
    with watch.step("Assigning batches"):
        arrivals = find_arrivals(sightings)
        pictures = _picture_table(sightings, arrivals)
        _check_order(sightings.names, arrivals, pictures["added"].to_numpy())
        beads = _bead_table(sightings, arrivals, names)
    return BeadMap(
        beads,
        well=settings.well,
        series=pictures,
        image=sightings.image,
        settings=settings,
        warnings=tuple(_warnings(beads, pictures)),
        timings=watch.timings,
    )


def _as_series(images: Any) -> list[ImageSource]:
    single = isinstance(images, str | os.PathLike | Image) or getattr(images, "ndim", 0) == 2
    series = [images] if single or not isinstance(images, Iterable) else list(images)
    if not series:
        raise InputError("No image was given. Give one picture after each batch, in order.")
    check_limit(len(series), MAX_BATCHES, "images in the series", "Encode one well at a time.")
    return series


def _bead_table(sightings: Sightings, arrivals: Arrivals, names: list[str]) -> pl.DataFrame:
    table = pl.DataFrame(
        {
            "x": sightings.xy[:, 0].round(DECIMALS),
            "y": sightings.xy[:, 1].round(DECIMALS),
            "radius": sightings.radius.round(DECIMALS),
            "batch": arrivals.batch,
            "analyte": pl.Series(names).gather(arrivals.batch - 1),
            "flag": np.where(arrivals.certain, Flag.OK.value, Flag.UNCERTAIN_BATCH.value),
        }
    )
    return table.filter(arrivals.stayed).sort("batch", "y", "x")


def _picture_table(sightings: Sightings, arrivals: Arrivals) -> pl.DataFrame:
    count, detected = len(sightings.names), sightings.confidence > 0
    lost = ~arrivals.stayed & (detected.sum(axis=0) > 1) & ~sightings.hidden[-1]
    first_without = count - detected[::-1, lost].argmax(axis=0)
    middle = (np.array([sightings.image.shape[::-1]]) - 1) / 2
    moves = [
        (
            float(np.linalg.norm(match.to_reference(middle) - middle)),
            match.transform.rotation,
            match.residual,
            match.log_odds,
        )
        for match in sightings.matches
    ]
    schema = dict.fromkeys(("shift", "rotation", "residual", "log_odds"), pl.Float64)
    return pl.DataFrame(
        {
            "batch": np.arange(1, count + 1),
            "image": sightings.names,
            "detected": detected.sum(axis=1),
            "added": np.bincount(
                arrivals.batch[arrivals.stayed & arrivals.certain] - 1, minlength=count
            ),
            "lost": np.bincount(first_without, minlength=count)[:count],
        }
    ).hstack(pl.DataFrame([*moves, (0.0, 0.0, None, None)], schema, orient="row"))


def _check_order(names: list[str], arrivals: Arrivals, added: Counts) -> None:
    present, absent = arrivals.evidence > 0, arrivals.evidence < 0
    vanished = (present[:-1] & absent[1:]).sum(axis=1)
    appeared = (absent[:-1] & present[1:]).sum(axis=1)
    typical = present.sum(axis=1).max() / len(names)
    allowed = np.maximum(_DEVIATIONS * np.sqrt(vanished + appeared), _SHARE_OF_BATCH * typical)
    if (wrong := vanished - appeared > allowed).any():
        k = wrong.argmax()
        raise InputError(
            f"The series is out of order: {names[k]} shows {vanished[k]:,} beads that "
            f"{names[k + 1]} lacks. List the images in the order of deposition; note that a "
            "shell sorts 10 before 2."
        )
    if not added.all():
        raise InputError(
            f"No new bead appears in {names[added.argmin()]}. Check that it does not repeat "
            "another image, and that the images are in the order of deposition."
        )


def _warnings(beads: pl.DataFrame, pictures: pl.DataFrame) -> Iterable[str]:
    small = pictures.filter(pl.col("added") < _SMALL_BATCH * pl.col("added").median())
    for name, added in small.select("image", "added").rows():
        yield (
            f"Only {added} beads first appear in {name}, far fewer than in the others. If it "
            "repeats the image before it, the batches after it have the wrong analytes."
        )
    if (lost := int(pictures["lost"].sum())) > _MANY * len(beads):
        yield (
            f"{lost:,} beads vanish during the series. If they came to rest elsewhere in the "
            "well, the map gives them a later batch's analyte."
        )
    if (doubtful := int((beads["flag"] != Flag.OK.value).sum())) > _MANY * len(beads):
        yield f"The batch of {doubtful:,} of {len(beads):,} beads is uncertain; none will count."

"""Four-colour scans, up to their lanes: rows are scans in time, columns places on the gel."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Mask
from spotlane.errors import InputError
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.lanes import Gel
from spotlane.gel.peaks import BandCentres, find_band_centres
from spotlane.gel.settings import GelSettings
from spotlane.gel.tracking.tracker import track_lanes
from spotlane.gel.unmixing import Crosstalk, checked_crosstalk, estimate_crosstalk, unmix
from spotlane.io.images import Image

# Imagers take up to three or four channels of a blot too, so the count alone does not decide.
FEWEST_DYES = 4
# A run is recorded for hours: its image is this much taller than wide, or else it has room for
# this many bands in a lane, or in all. A picture of a bench gel has room for less than half.
TALL, RESOLVED, ROOM = 1.8, 300, 10_000
# Specks on a blank blot must not pass for a scan's bands.
FEWEST_BANDS = 100
# A band's edges lie this much further apart than its half-height points.
EDGE_TO_EDGE = 1.15
# The spacing is known to a few percent, so a gap of more wells than this may be miscounted.
LONG_GAP = 8
# Wells that seem this many band widths apart have room for another between them.
ROOMY = 2.2


def is_scan(image: Image, settings: GelSettings | None = None) -> bool:
    """Whether an image is a sequencer's record of a run, and not a picture of a gel or blot."""
    if settings is not None and (settings.kind != "auto" or settings.crosstalk is not None):
        return settings.kind != "bench"
    if image.colour or len(image.pixels) < FEWEST_DYES:
        return False
    height, width = image.shape
    if height >= TALL * width:
        return True
    total = image.pixels.sum(0, dtype=np.float32)
    bands = find_band_centres(-total if _bands_are_dark(total) else total)
    if len(bands.xy) < FEWEST_BANDS:
        return False
    across, down = (width, height) / bands.usual_size
    return bool(down > RESOLVED or across * down > ROOM)


def prepare_scan(image: Image, settings: GelSettings) -> Gel:
    """Make the bands positive and unmix the dyes. The result has no lanes yet."""
    if settings.lanes is not None or settings.crop is not None:
        raise InputError(
            "lanes and crop apply to bench gels, and this image is taken as a sequencer's scan. "
            "Leave them out, or set kind to bench."
        )
    planes = image.pixels.astype(np.float32)
    total = planes.sum(0)
    dark = _bands_are_dark(total) if settings.polarity == "auto" else settings.polarity == "dark"
    saturated = _clipped(image, dark)
    if dark:
        planes, total = planes.max() - planes, -total

    if settings.crosstalk is not None:
        crosstalk = Crosstalk(checked_crosstalk(settings.crosstalk, len(planes)))
    elif len(planes) == 1:
        crosstalk = Crosstalk(np.eye(1))
    else:
        crosstalk = estimate_crosstalk(planes, _unclipped(find_band_centres(total), saturated))
    warnings = tuple(
        f"Dye {dye} has too few bands of its own to measure its crosstalk, so any that it has may "
        "show in other dyes too. If it was used, give the instrument's matrix as crosstalk."
        for dye in crosstalk.unseen
    )
    dyes = unmix(planes, crosstalk.matrix)
    return Gel(dyes, image.channels, saturated, (), warnings, dark, crosstalk.matrix)


def find_scan_lanes(gel: Gel, settings: GelSettings) -> Gel:
    """Find the band centres of all dyes together, and track the lanes through them."""
    # Each dye counts for all the light that it gave, which leaves the least noise.
    light = np.ones(len(gel.signal)) if gel.crosstalk is None else gel.crosstalk.sum(1)
    total = np.einsum("d,dhw->hw", light.astype(np.float32), gel.signal)
    bands = find_band_centres(total)
    width = float(EDGE_TO_EDGE * bands.usual_size[0]) if len(bands.xy) else None
    lanes = track_lanes(bands.xy, total.shape, settings.tracking, band_width=width)
    found = replace(gel, lanes=lanes)
    return replace(found, warnings=gel.warnings + _left_out(found, bands) + _miscounted(found))


def _left_out(gel: Gel, bands: BandCentres) -> tuple[str, ...]:
    """A warning of clear bands on no lane: one or two alone cannot be told from dust."""
    x, y = bands[bands.height > np.median(bands.height) / 3].xy.T
    distance = abs(gel.tracks[:, y.round().astype(np.intp)] - x).min(0)
    lost = np.flatnonzero(distance > gel.lanes[0].width)
    if not len(lost):
        return ()
    return (
        f"Marks like bands lie on no lane and are not measured: {len(lost)} in all, the first at "
        f"x = {x[lost[0]]:.0f}, y = {y[lost[0]]:.0f}. If they belong to a sample, draw its lane.",
    )


def _miscounted(gel: Gel) -> tuple[str, ...]:
    """A warning where the well numbers, which name the samples, cannot be vouched for."""
    wells = np.diff([lane.well for lane in gel.lanes])
    if not len(wells):
        return ()
    spacing = np.median(np.diff(np.median(gel.tracks, axis=1)) / wells)
    if wells.min() > 1 or spacing > ROOMY * gel.lanes[0].width:
        doubt = "No two lanes are close, so the empty wells between them may be miscounted"
    elif gel.lanes[0].confidence < DOUBTFUL_BELOW:
        doubt = "The wells are counted from lane 1, which is doubtful"
    elif wells.max() > LONG_GAP:
        lane = np.argmax(wells > LONG_GAP) + 1
        doubt = f"The many empty wells after lane {lane} may be miscounted"
    else:
        return ()
    return (f"{doubt}. Check the well numbers against the loading.",)


def _bands_are_dark(plane: NDArray[np.float32]) -> bool:
    """Bands are the minority of each row, and their strengths have a long tail."""
    rows = plane[:: len(plane) // 256 + 1]
    low, middle, high = np.quantile(rows - np.median(rows, axis=0), [0.002, 0.5, 0.998])
    return bool(middle - low > high - middle)


def _clipped(image: Image, dark: bool) -> Mask | None:
    """Where any channel clipped. Unmixing spreads the error there to every dye."""
    if dark:
        clipped = image.pixels.min(0) == 0
    elif image.saturation is not None:
        clipped = image.pixels.max(0) >= image.saturation
    else:
        return None
    return clipped if clipped.any() else None


def _unclipped(bands: BandCentres, saturated: Mask | None) -> BandCentres:
    if saturated is None:
        return bands
    x, y = bands.xy.round().astype(np.intp).T
    return bands[~saturated[y, x]]

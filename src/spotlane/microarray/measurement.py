"""Segmenting and measuring the positions of a grid, all of them or a few."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Indices, Mask
from spotlane.microarray.background import fit_background
from spotlane.microarray.cells import Cells, Cutter
from spotlane.microarray.model import SpotModel
from spotlane.microarray.photometry import measure_brightness, measure_shape
from spotlane.microarray.segmentation.methods import METHODS
from spotlane.microarray.segmentation.presence import assess_presence
from spotlane.microarray.segmentation.segments import Segmenter
from spotlane.microarray.settings import Segmentation


@dataclass(frozen=True, eq=False)
class Measurements:
    """What was measured at n positions. For dark spots, brightnesses are negated.

    Attributes:
        origin: (n, 2) the image's (x, y) of each cell's first pixel.
        mask: (n, S, bytes) the measured pixels of each cell, its rows packed into bits.
        xy: (n, 2) the centre of the outline.
        area: (n,) pixels within the outline.
        pixels: (n,) those of them that were measured: all but the dirt.
        roundness: (n,) of the outline; 1 for a disc.
        in_view: (n,) the share of the expected disc that the position's cell holds.
        evidence: (n,) standard errors by which that disc outshines the background.
        flooded: (n,) whether its light comes from around it.
        mottle: (n,) the unevenness of the spot's colour; 1 is photon noise.
        ground_pixels: (n,) pixels in the background.
        mean: (n, channels), like all that follow.
        noise: The SD of a background pixel.
        error: The standard error of `mean - background`.
        saturated: The share of the measured pixels that are clipped.
    """

    origin: NDArray[np.int64]
    mask: NDArray[np.uint8]
    xy: Floats
    area: Floats
    pixels: Floats
    roundness: Floats
    in_view: Floats
    evidence: Floats
    flooded: Mask
    mottle: Floats
    ground_pixels: Floats
    mean: Floats
    median: Floats
    sd: Floats
    background: Floats
    noise: Floats
    error: Floats
    saturated: Floats

    @property
    def signal(self) -> Floats:
        """(n, channels) the mean above the background."""
        return self.mean - self.background

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The rows of all the parts, in order."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, rows: Indices) -> Self:
        """The given rows, in the given order."""
        return type(self)(*(getattr(self, field.name).take(rows, 0) for field in fields(self)))

    def updated(self, rows: Indices, fresh: Self) -> Self:
        """A copy in which the given rows are those of `fresh`."""
        arrays = {field.name: getattr(self, field.name).copy() for field in fields(self)}
        for name, array in arrays.items():
            array[rows] = getattr(fresh, name)
        return type(self)(**arrays)

    def masks(self, rows: Indices) -> Mask:
        """(rows, S, S): the measured pixels of some cells."""
        return np.unpackbits(self.mask[rows], axis=2, count=self.mask.shape[1]).view(np.bool_)


def measure_rows(cutter: Cutter, rows: Indices, method: Segmentation) -> Measurements:
    """Measure some rows of the cutter's grid. No position's figures depend on which others are."""

    def measure(cells: Cells, *_: object) -> Measurements:
        return _measure_cells(cells, METHODS[method], cutter.model)

    return Measurements.joined(cutter.map(measure, rows))


def _measure_cells(cells: Cells, segment: Segmenter, model: SpotModel) -> Measurements:
    background = fit_background(cells, model.noise_floor)
    presence = assess_presence(cells, background, model)
    segments = segment(cells, background, presence, model)
    mask = segments.outline if segments.dirt is None else segments.outline & ~segments.dirt
    shape, pixels = measure_shape(segments.outline), measure_shape(mask).area
    light = measure_brightness(cells.pixels, mask, model.ceiling)
    level, ground_pixels = background.level, background.count.astype(np.float64)
    if segments.ground is not None:
        level = measure_brightness(cells.pixels, segments.ground, model.ceiling).mean
        ground_pixels = measure_shape(segments.ground).area

    variance = background.noise**2 + model.gain * np.maximum(light.mean - level, 0)
    variance /= np.maximum(pixels, 1)[:, None]
    variance += background.noise**2 / np.maximum(ground_pixels, 1)[:, None]
    # The pixels of a bare disc say less about its centre than the grid or the person did.
    placed = (segments.outline == presence.disc).all((1, 2))
    centre = np.where(placed[:, None], cells.centre, np.column_stack([shape.x, shape.y]))
    return Measurements(
        origin=cells.origin,
        mask=np.packbits(mask, axis=2),
        xy=centre + cells.origin,
        area=shape.area,
        pixels=pixels,
        roundness=shape.roundness,
        in_view=measure_shape(presence.disc).area / (np.pi * cells.radius**2),
        evidence=presence.evidence,
        flooded=presence.flooded,
        mottle=np.broadcast_to(segments.mottle, len(mask)),
        ground_pixels=ground_pixels,
        mean=light.mean,
        median=light.median,
        sd=light.sd,
        background=level,
        noise=background.noise,
        error=np.sqrt(model.correlation * variance),
        saturated=light.saturated,
    )

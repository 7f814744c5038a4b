"""Random bead arrays: one field of beads, or a well's deposition series with its read-out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spotlane.arrays import Floats, Mask
from spotlane.errors import InputError
from spotlane.simulate.microscope import Microscope

_FLUORESCENCE = Microscope(
    background=400, vignette=0, dust=10, fibres=1, gain=1.5, read_noise=8, halo=0.005, bits=16
)
# Centre to centre, in radii.
_MICROWELL_PITCH = 2.8
_SETTLING_ROUNDS = 200


@dataclass(frozen=True)
class BeadField:
    """One picture of beads, with each bead's centre (n, 2), radius and mean contrast."""

    image: NDArray[Any]
    xy: Floats
    radius: Floats
    level: Floats


@dataclass(frozen=True)
class BeadWell:
    """A well's pictures and the truth behind them.

    Attributes:
        series: One picture after each batch.
        xy: (n, 2) centres in the last picture of the series.
        batch: (n,) each bead's batch, from 1.
        radius: (n,) radii in the series.
        readout: The fluorescence picture.
        readout_xy: (n, 2) centres in the read-out, in view or not.
        readout_radius: A typical bead's radius there.
        in_view: (n,) whether the whole bead lies in the read-out.
        present: (n,) False for a bead that was washed off before the read-out.
        stray_xy: (m, 2) beads in the read-out that were never deposited.
        levels: (batches,) each analyte's mean contrast; 0 where it is absent.
    """

    series: list[NDArray[Any]]
    xy: Floats
    batch: NDArray[np.int64]
    radius: Floats
    readout: NDArray[Any]
    readout_xy: Floats
    readout_radius: float
    in_view: Mask
    present: Mask
    stray_xy: Floats
    levels: Floats


def scatter_beads(
    rng: np.random.Generator,
    count: int,
    shape: tuple[int, int],
    radius: float,
    *,
    clumping: float = 0.0,
    microwells: bool = False,
) -> Floats:
    """Random (count, 2) centres of beads that do not overlap, in a field of `shape` (H, W).

    `clumping` is the share of beads that settle against another. With `microwells`, beads fall
    into the sites of a square lattice instead.
    """
    corner = np.array(shape[::-1]) - 1.0
    if microwells:
        pitch = _MICROWELL_PITCH * radius
        sites = np.argwhere(np.ones((corner // pitch).astype(int), bool))
        xy = pitch * (rng.permutation(sites)[:count] + 0.5)
        xy += rng.normal(0, 0.04 * radius, xy.shape)
    else:
        loose = min(count, max(1, round(count * (1 - clumping))))
        xy = np.empty((0, 2))
        for _ in range(_SETTLING_ROUNDS):
            if len(xy) < loose:
                offers = rng.uniform(0, corner, (loose, 2))
                xy = _settle(xy, offers, 2.1 * radius)[:loose]
            elif len(xy) < count:
                # Six directions, nearly fixed, pack beads into rafts as drying does.
                angle = np.pi / 3 * rng.integers(6, size=len(xy)) + rng.normal(0, 0.15, len(xy))
                offers = xy + 2.02 * radius * np.c_[np.cos(angle), np.sin(angle)]
                offers = offers[((offers >= 0) & (offers <= corner)).all(1)]
                xy = _settle(xy, rng.permutation(offers), 1.9 * radius)[:count]
    if len(xy) < count:
        raise InputError(f"{count} beads of radius {radius:g} do not fit. Use a larger field.")
    return np.asarray(rng.permutation(xy), float)


def _settle(xy: Floats, offers: Floats, gap: float) -> Floats:
    """Add the offered places that keep `gap` from every earlier one."""
    everyone = np.r_[xy, offers]
    later = KDTree(everyone).query_pairs(gap, output_type="ndarray")[:, 1]
    return np.asarray(np.delete(everyone, later[later >= len(xy)], axis=0), float)


def bead_field(
    seed: int = 0,
    *,
    beads: int = 150,
    shape: tuple[int, int] = (400, 400),
    radius: float = 5.0,
    level: float = 120.0,
    size_spread: float = 0.05,
    level_range: float = 1.3,
    clumping: float = 0.0,
    microwells: bool = False,
    **optics: Any,
) -> BeadField:
    """One picture of scattered beads.

    Radii vary by `size_spread` (a CV). Contrasts run from `level` up to `level_range` times as
    much. Other options are the attributes of `Microscope`, such as `look="ring"` or `salt=0.1`.
    """
    rng = np.random.default_rng(seed)
    xy = scatter_beads(rng, beads, shape, radius, clumping=clumping, microwells=microwells)
    radii = radius * rng.lognormal(0, size_spread, beads)
    levels = level * level_range ** rng.random(beads)
    image = Microscope(**optics).photograph(rng, shape, xy, radii, levels)
    return BeadField(image, xy, radii, levels)


def bead_well(
    seed: int = 0,
    *,
    beads: int = 600,
    batches: int = 4,
    side: int = 800,
    radius: float = 4.5,
    microwells: bool = False,
    zoom: float = 1.4,
    mirrored: bool = False,
    distortion: float = 0.005,
    readout_shape: tuple[int, int] = (600, 700),
    absent: int = 1,
    washed_off: float = 0.08,
    strays: float = 0.05,
    **optics: Any,
) -> BeadWell:
    """A well that is filled batch by batch, then read out on another microscope.

    Args:
        seed: Fixes every random choice.
        beads: The number of beads in all.
        batches: The number of batches, and so of analytes and pictures.
        side: The width and height of the series' pictures.
        radius: The beads' radius in the series.
        microwells: Whether beads sit in a square lattice.
        zoom: Read-out pixels per pixel of the series. The read-out's turn and shift are random.
        mirrored: Whether the read-out is a mirror image.
        distortion: The radial stretch of the read-out's corners.
        readout_shape: The read-out's (H, W).
        absent: The number of analytes that give no signal. The others span two decades.
        washed_off: The share of beads that are lost before the read-out.
        strays: Foreign beads in the read-out, as a share of those in view.
        optics: Attributes of `Microscope` for the series, such as `salt=0.1` or `ramp=0.5`.
    """
    rng = np.random.default_rng(seed)
    margin = round(0.06 * side)
    floor = (side - 2 * margin, side - 2 * margin)
    xy = margin + scatter_beads(rng, beads, floor, 1.05 * radius, microwells=microwells)
    batch = np.arange(beads) % batches + 1
    radii = radius * rng.uniform(0.92, 1.05, batches)[batch - 1] * rng.lognormal(0, 0.02, beads)
    from_middle = np.asarray((xy - side / 2) @ [1, 1j], complex)

    camera, series = Microscope(**optics), []
    for number in range(1, batches + 1):
        moved = from_middle
        if number < batches:  # the chip is taken out and put back between pictures
            shift = 0.012 * side * complex(*rng.uniform(-1, 1, 2))
            moved = moved * np.exp(1j * rng.uniform(-0.03, 0.03)) + shift
        level = 120 * rng.lognormal(0, 0.07, beads) * (batch <= number)
        series.append(camera.photograph(rng, (side, side), _xy(moved) + side / 2, radii, level))

    middle = np.array(readout_shape[::-1]) / 2
    view = from_middle - 0.1 * side * complex(*rng.uniform(-1, 1, 2))
    view = zoom * (view.conj() if mirrored else view) * np.exp(2j * np.pi * rng.random())
    view *= 1 + distortion * abs(view) ** 2 / (middle @ middle)
    readout_xy, size = _xy(view) + middle, zoom * radius
    in_view = (abs(readout_xy - middle) < middle - 1.5 * size).all(1)

    stray_xy = rng.uniform(2 * size, 2 * (middle - size), (round(strays * in_view.sum()), 2))
    stray_xy = _settle(readout_xy, stray_xy, 2.3 * size)[beads:]
    levels = np.r_[np.zeros(absent), np.geomspace(200, 20000, batches - absent)]
    rng.shuffle(levels)
    present = rng.random(beads) >= washed_off
    level = levels[batch - 1] * present * rng.lognormal(0, 0.07, beads)
    readout = _FLUORESCENCE.photograph(
        rng,
        readout_shape,
        np.r_[readout_xy, stray_xy],
        np.r_[zoom * radii, np.full(len(stray_xy), size)],
        np.r_[level, rng.uniform(400, 8000, len(stray_xy))],
    )
    return BeadWell(
        series, xy, batch, radii, readout, readout_xy, size, in_view, present, stray_xy, levels
    )


def _xy(points: NDArray[np.complex128]) -> Floats:
    return np.column_stack([points.real, points.imag])

"""A scan of a spotted microarray whose every spot is known.

Each spot is a dried drop: an ellipse with a bulge or two, holding a mix of an even film, a rim
(the coffee-ring effect) and a central mound, thicker on one side. The scanner blurs the light a
little, sees each channel slightly displaced, and adds photon and read noise.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask

Planes = NDArray[np.float32]

BACKGROUND = 250.0  # counts from bare glass
COUNTS_PER_PHOTON = 10.0
READ_NOISE = 12.0  # counts
FULL_SCALE = 65535
OPTICAL_BLUR = 0.45  # px
DUST_LEVEL = 6000.0  # counts


@dataclass(frozen=True, eq=False, repr=False)
class Slide:
    """A simulated scan and its truth.

    Attributes:
        image: (channels, H, W) uint16.
        spots: In block, row, column order: block, row, column, id, name, x, y, diameter, area,
            present, soiled and, for channels 1, 2, ..., `signal_<channel>` (the mean over the
            spot's pixels, without noise) and `error_<channel>` (its photon-noise limit).
        labels: (H, W) int32, k on the pixels of the k-th spot, absent ones included.
        dirt: (H, W) bool, True under dust, fibres and comet tails.
        pitch: Between columns, in pixels.
    """

    image: NDArray[np.uint16]
    spots: pl.DataFrame
    labels: NDArray[np.int32]
    dirt: Mask
    pitch: float

    def dice(self, labels: NDArray[np.int32]) -> Floats:
        """Each spot's Dice overlap with a label image that is numbered alike. Dirt is left out."""
        true, found = self.labels[~self.dirt], labels[~self.dirt]
        shared, *areas = (
            np.bincount(pixels, minlength=len(self.spots) + 1)[1:]
            for pixels in (true[true == found], true, found)
        )
        return np.asarray(2 * shared / np.maximum(sum(areas), 1))

    def gal(self, pixel_size: float = 10.0) -> str:
        """The text of a GAL file for this slide, with origins that are only nominal."""
        step = self.pitch * pixel_size
        blocks = self.spots.group_by("block", maintain_order=True).agg(
            pl.col("x", "y").first() * pixel_size + 1500, pl.col("row", "column").max()
        )
        records = ['"Type=GenePix ArrayList V1.0"', f'"BlockCount={len(blocks)}"'] + [
            f'"Block{block}= {x:.0f}, {y:.0f}, {0.6 * step:.0f}, {columns}, {step:g}, {rows}, '
            f'{step:g}"'
            for block, x, y, rows, columns in blocks.iter_rows()
        ]
        table = self.spots.select(
            Block="block", Column="column", Row="row", ID="id", Name="name"
        ).write_csv(separator="\t")
        return "\n".join(["ATF\t1.0", f"{len(records)}\t5", *records, table])


def spotted_slide(
    blocks: tuple[int, int] = (2, 2),
    spots: tuple[int, int] = (12, 12),
    *,
    pitch: float = 18.0,
    diameter: float | None = None,
    aspect: float = 1.0,
    gap: float = 3.0,
    margin: float = 3.0,
    rotation: float = 0.0,
    skew: float = 0.0,
    hexagonal: bool = False,
    wander: float = 1.0,
    channels: int = 2,
    level: float = 1200.0,
    absent: float = 0.1,
    empty_rows: int = 0,
    replicates: int = 2,
    ragged: float = 1.0,
    dirt: float = 1.0,
    comets: float = 0.0,
    channel_shift: tuple[float, float] = (0.0, 0.0),
    dye_bias: float = 0.0,
    dark: bool = False,
    seed: int = 0,
) -> Slide:
    """Simulate the scan of a pin-spotted slide.

    Args:
        blocks: Rows and columns of blocks.
        spots: Rows and columns of spots in each block.
        pitch: Pixels between columns.
        diameter: Of a typical spot in pixels; by default 0.6 pitches.
        aspect: The distance between rows over that between columns.
        gap: Extra space between blocks, in pitches.
        margin: Space around the array, in pitches.
        rotation: Degrees, clockwise as displayed.
        skew: Degrees by which columns lean away from a right angle to the rows.
        hexagonal: Orange packing: rows 2, 4, ... lie half a pitch to the right, and closer.
        wander: Scales how far blocks and spots stray from the ideal lattice.
        channels: One to four.
        level: The median signal, in counts. The background's noise is about 50.
        absent: The share of positions where nothing bound.
        empty_rows: Last rows of every block that were not printed; their ID is "empty".
        replicates: How many neighbouring positions share an ID and an amount.
        ragged: Scales the variety of spot sizes and outlines; 0 gives equal circles.
        dirt: Scales the number of specks and fibres, and the haze.
        comets: The share of spots that were smeared into a tail.
        channel_shift: (x, y) pixels by which the channels after the first are displaced.
        dye_bias: Log2 ratio that the first dye gains with each tenfold rise in signal.
        dark: Dark spots on a light ground.
        seed: The same seed gives the same slide.
    """
    rng = np.random.default_rng(seed)
    radius = (diameter or 0.6 * pitch) / 2
    index = np.indices((*blocks, *spots)).reshape(4, -1).T
    xy = pitch * _lattice(rng, index, gap, aspect, hexagonal, wander) @ _axes(rotation, skew)
    xy += margin * pitch + rng.random(2) - xy.min(0)
    width, height = np.ceil(xy.max(0) + margin * pitch).astype(int) + 1

    printed = index[:, 2] < spots[0] - empty_rows
    probe = np.arange(len(xy)) // replicates
    amounts = level * _amounts(rng, probe, channels, dye_bias)
    amounts[~printed | (rng.random(len(xy)) < absent)] = 0

    light = np.zeros((channels, height, width), np.float32)
    labels = np.zeros((height, width), np.int32)
    signal, area = _print_drops(rng, light, labels, xy, amounts, radius, ragged)
    soil = _dust(rng, light.shape, len(xy) * dirt, radius)
    for k in np.flatnonzero(rng.random(len(xy)) < comets):
        _smear(soil, xy[k], amounts[k], radius)
    dirty = soil.max(0) > BACKGROUND / 2
    ground = _ground(rng, light.shape, pitch, dirt)
    under = ground[:, xy[:, 1].astype(int), xy[:, 0].astype(int)].T
    error = np.sqrt((COUNTS_PER_PHOTON * (signal + under) + READ_NOISE**2) / area[:, None])
    light += soil + ground
    image = _scan(rng, light, channel_shift)

    truth = pl.DataFrame(
        {
            "block": index[:, 0] * blocks[1] + index[:, 1] + 1,
            "row": index[:, 2] + 1,
            "column": index[:, 3] + 1,
            "id": np.where(printed, [f"P{k + 1:05}" for k in probe], "empty"),
            "name": np.where(printed, [f"probe {k + 1}" for k in probe], "empty"),
            "x": xy[:, 0],
            "y": xy[:, 1],
            "diameter": 2 * np.sqrt(area / np.pi),
            "area": area,
            "present": amounts[:, 0] > 0,
            "soiled": np.bincount(labels[dirty], minlength=len(xy) + 1)[1:] > 0,
            **{f"signal_{c + 1}": signal[:, c] for c in range(channels)},
            **{f"error_{c + 1}": error[:, c] for c in range(channels)},
        }
    )
    return Slide(np.invert(image) if dark else image, truth, labels, dirty, pitch)


def _axes(rotation: float, skew: float) -> Floats:
    """Unit vectors along a row and down a column, one per row of the matrix."""
    angles = np.radians([rotation, rotation + 90 + skew])
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _lattice(
    rng: np.random.Generator,
    index: NDArray[np.int64],
    gap: float,
    aspect: float,
    hexagonal: bool,
    wander: float,
) -> Floats:
    """Centres in pitches. Each pin is off by its own amount and drifts as it prints."""
    pin, within = index[:, 1::-1], index[:, :1:-1]
    size = within.max(0) + 1
    xy: Floats = pin * (size + float(gap)) + within
    if hexagonal:
        xy[:, 0] += within[:, 1] % 2 / 2
    xy[:, 1] *= aspect * (np.sqrt(3) / 2 if hexagonal else 1)
    offset, stretch, bow = rng.normal(size=(3, *(pin.max(0) + 1), 2))[:, pin[:, 0], pin[:, 1]]
    across = 2 * (within + 0.5) / size - 1
    stray = 0.2 * offset + 0.04 * stretch * across + 0.05 * bow * across[:, ::-1] ** 2
    xy += wander * (stray + rng.normal(0, 0.025, xy.shape))
    return xy


def _amounts(
    rng: np.random.Generator, probe: NDArray[np.int64], channels: int, dye_bias: float
) -> Floats:
    """(spots, channels) signals with a median of 1. Replicates differ by 8% in what was printed."""
    decades = rng.normal(0, 0.45, (probe[-1] + 1, 1))
    log2_response = rng.normal(0, 0.45, (probe[-1] + 1, channels))
    log2_response[:, :1] += dye_bias * decades
    return np.asarray(
        (10**decades * 2**log2_response)[probe] * rng.lognormal(0, 0.08, (len(probe), 1))
    )


def _drop(
    rng: np.random.Generator, offset: NDArray[np.complex128], radius: float, ragged: float
) -> tuple[Floats, Mask]:
    """One drop's relative thickness, and which pixels it covers; `offset` is from its centre."""
    distance = np.abs(offset)
    heading = offset / np.maximum(distance, 1e-9)
    oval, lobes = (rng.normal(size=(2, 2)) @ [1, 1j]) * ragged * [0.035, 0.02]
    outline = 1 + (oval * heading**2 + lobes * heading ** rng.integers(3, 6)).real
    edge = radius * np.clip(np.exp(rng.normal(0, 0.07 * ragged)) * outline, 0.4, 1.6)
    depth = np.minimum(distance / edge, 1)
    film, rim, mound = rng.dirichlet([2.0, 0.7, 0.5])
    tilt = (rng.normal(0, 0.12, 2) @ [1, 1j] * heading).real
    thickness = (0.15 + film + 1.6 * rim * depth**3 + mound * (1 - depth**2)) * (1 + tilt * depth)
    cover = 0.5 + 0.5 * np.tanh((edge - distance) / (1.25 * OPTICAL_BLUR))
    return thickness * cover * rng.gamma(200, 1 / 200, offset.shape), distance < edge


def _print_drops(
    rng: np.random.Generator,
    light: Planes,
    labels: NDArray[np.int32],
    xy: Floats,
    amounts: Floats,
    radius: float,
    ragged: float,
) -> tuple[Floats, NDArray[np.int64]]:
    """Paint every drop and its label; return the mean signals and the areas."""
    reach = int(1.6 * radius) + 3
    signal, area = np.zeros_like(amounts), np.ones(len(xy), np.int64)
    for k, (x, y) in enumerate(xy):
        rows = slice(max(int(y) - reach, 0), min(int(y) + reach + 1, labels.shape[0]))
        columns = slice(max(int(x) - reach, 0), min(int(x) + reach + 1, labels.shape[1]))
        offset = np.r_[columns] - x + 1j * (np.r_[rows][:, None] - y)
        thickness, inside = _drop(rng, offset, radius, ragged)
        light[:, rows, columns] += amounts[k, :, None, None] * thickness
        labels[rows, columns][inside] = k + 1
        signal[k], area[k] = amounts[k] * thickness[inside].mean(), inside.sum()
    return signal, area


def _dust(rng: np.random.Generator, shape: tuple[int, ...], spots: float, radius: float) -> Planes:
    """A speck for 40 spots and a bent fibre for 600, each with a colour of its own."""
    layer = np.zeros(shape, np.float32)
    corner = np.array(shape[:0:-1])
    marks = [
        rng.random(2) * corner + rng.normal(0, 1.0, (3, 2)) for _ in range(rng.poisson(spots / 40))
    ]
    along = np.linspace(0, 1, 24)[:, None]
    for _ in range(rng.poisson(spots / 600)):
        run, bend = rng.normal(0, [[9 * radius], [4 * radius]], (2, 2))
        marks.append(rng.random(2) * corner + along * run + np.sin(np.pi * along) * bend)
    for mark in marks:
        brightness = DUST_LEVEL * rng.lognormal(0, 0.6) * rng.uniform(0.15, 1, len(layer))
        thickness = int(rng.integers(1, 3))
        for plane, value in zip(layer, brightness, strict=True):
            cv2.polylines(plane, [np.rint(mark).astype(np.int32)], False, value, thickness)
    for plane in layer:
        cv2.GaussianBlur(plane, (0, 0), 1.5 * OPTICAL_BLUR, dst=plane)
    return layer


def _smear(soil: Planes, xy: Floats, amounts: Floats, radius: float) -> None:
    """Add a comet tail: washing drags a spot's material downward, where it thins out."""
    left, top = int(max(xy[0] - radius, 0)), int(xy[1] + radius)
    patch = soil[:, top : top + int(4 * radius), left : int(xy[0] + radius) + 1]
    down, across = np.indices(patch.shape[1:])
    tail = np.exp(-down / (1.2 * radius) - ((left + across - xy[0]) / (0.5 * radius)) ** 2)
    patch += 0.35 * amounts[:, None, None] * tail


def _ground(rng: np.random.Generator, shape: tuple[int, ...], pitch: float, dirt: float) -> Planes:
    """The glass: a gentle slope, and patches of haze some ten pitches across."""
    ground = np.empty(shape, np.float32)
    knots = [int(side / (8 * pitch)) + 2 for side in shape[1:]]
    for plane in ground:
        slope = np.tensordot(rng.normal(0, 0.12, 2), np.indices(knots).T / knots, (0, 2)).T
        haze = dirt * rng.exponential(0.5, knots) * (rng.random(knots) < 0.15)
        coarse = (BACKGROUND * np.exp(slope) * (1 + haze)).astype(np.float32)
        cv2.resize(coarse, shape[:0:-1], dst=plane, interpolation=cv2.INTER_CUBIC)
    return np.maximum(ground, BACKGROUND / 2, out=ground)


def _scan(
    rng: np.random.Generator, light: Planes, shift: tuple[float, float]
) -> NDArray[np.uint16]:
    """Count the photons of each plane and digitise them."""
    image = np.empty(light.shape, np.uint16)
    move = np.column_stack([np.eye(2), shift])
    for channel, plane in enumerate(light):
        seen = plane
        if channel and any(shift):
            seen = np.empty_like(plane)
            cv2.warpAffine(
                plane, move, plane.shape[::-1], seen, cv2.INTER_LANCZOS4, cv2.BORDER_REPLICATE
            )
        noise = rng.standard_normal(plane.shape, np.float32)
        noise *= np.sqrt(COUNTS_PER_PHOTON * np.maximum(seen, 0) + READ_NOISE**2)
        image[channel] = np.clip(np.rint(seen + noise), 0, FULL_SCALE)
    return image

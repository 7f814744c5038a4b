"""A picture of an agarose gel, a protein gel or a blot whose every band is known.

Fragments run a distance that falls with the logarithm of their size, less so at both ends of the
gel's range. Each band is a Gaussian along the lane and a soft-ended bar across it. The slab lies
askew on a darker tray, and the camera adds photon and read noise.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats, Plane

Kind = Literal["agarose", "protein", "blot"]

DNA_LADDER = (10000, 8000, 6000, 5000, 4000, 3000, 2000, 1500, 1000, 500)  # bp
PROTEIN_LADDER = (250, 150, 100, 75, 50, 37, 25, 20, 15, 10)  # kDa
FULL_SCALE = 65535
COUNTS_PER_PHOTON = 2.0
READ_NOISE = 20.0  # counts
GLOW = {"agarose": 3000.0, "protein": 2000.0, "blot": 800.0}  # counts from the bare slab
SIZE_STEPS = 18  # sample fragments take one of these sizes, so that bands in a lane are resolved


@dataclass(frozen=True, eq=False)
class BenchGel:
    """A simulated picture and its truth.

    Attributes:
        image: (H, W) uint16.
        bands: lane, x, y, size, volume (summed counts before noise and clipping), ladder.
        lanes: The loaded lanes: lane, tier, well (from the tier's first loaded lane), ladder.
        tracks: (lanes, H), each lane's x at every row from its well to its tier's end, else NaN.
        ladder: The ladder's sizes, largest first.
        pitch: Between wells, in pixels.
        width: Of the bands, in pixels.
    """

    image: NDArray[np.uint16]
    bands: pl.DataFrame
    lanes: pl.DataFrame
    tracks: Floats
    ladder: tuple[float, ...]
    pitch: float
    width: float


def bench_gel(
    kind: Kind = "agarose",
    wells: int = 10,
    *,
    ladder: Sequence[float] | None = None,
    ladder_wells: Collection[int] | None = None,
    empty_wells: Collection[int] = (),
    samples: Sequence[Sequence[tuple[float, float]]] | None = None,
    tiers: int = 1,
    pitch: float = 48.0,
    length: float = 480.0,
    fill: float = 0.76,
    level: float = 6000.0,
    tilt: float = 1.0,
    smile: float = 0.03,
    fan: float = 0.02,
    dust: int = 15,
    labels: bool = False,
    dark: bool | None = None,
    seed: int = 0,
) -> BenchGel:
    """Simulate a bench gel.

    Args:
        kind: "agarose" has wells and a few bands a lane; "protein" has the same dozen bands in
            every lane, over a smear; "blot" has a target and a loading control.
        wells: In each tier.
        ladder: Sizes. By default a 1 kb ladder in bp for agarose, else a protein ladder in kDa.
        ladder_wells: The wells that hold it, from 1. By default the first and the last.
        empty_wells: The wells left empty, from 1.
        samples: For each other well in turn, its (size, amount) pairs, in place of random ones;
            the list repeats if it is short. Amount 1 is a volume of `level` x band width x 8 px.
        tiers: Rows of wells; for a protein gel or blot, separate slabs one above the other.
        pitch: Between wells, in pixels.
        length: From the wells to a tier's end, in pixels.
        fill: Band width over pitch. Bands touch at 1.
        level: About the peak of a band of amount 1, in counts. The camera clips at 65,535.
        tilt: Of the whole gel, in degrees anticlockwise.
        smile: The share by which the outer lanes run less far than the middle ones.
        fan: The share by which the lanes spread between the wells and the end.
        dust: Number of specks.
        labels: Whether the wells' numbers are written above them.
        dark: Dark bands on a light ground; by default only for a protein gel.
        seed: The same seed gives the same gel.
    """
    rng = np.random.default_rng(seed)
    default = DNA_LADDER if kind == "agarose" else PROTEIN_LADDER
    sizes = tuple(sorted(map(float, default if ladder is None else ladder), reverse=True))
    marked = {1, wells} if ladder_wells is None else set(ladder_wells)
    loaded = [well for well in range(1, wells + 1) if well not in empty_wells]
    slab = _Slab(wells, tiers, pitch, length, np.radians(tilt), smile, fan)
    light = _ground(rng, slab, kind, fill, labels)
    choices = np.geomspace(1.1 * sizes[-1], 0.9 * sizes[0], SIZE_STEPS)
    common = np.c_[rng.permutation(choices)[:12], rng.lognormal(-0.5, 0.6, 12)]

    bands, tracks, drawn = [], [], 0
    lanes: list[tuple[int, int, int, bool]] = []
    for tier in range(tiers):
        for well in loaded:
            if well in marked:
                content = np.c_[sizes, rng.uniform(0.6, 1.2, len(sizes))]
            else:
                given = None if samples is None else samples[drawn % len(samples)]
                content = _sample(rng, kind, choices, common) if given is None else np.array(given)
                drawn += 1
            lanes.append((len(lanes) + 1, tier + 1, well - loaded[0] + 1, well in marked))
            tracks.append(slab.track(tier, well))
            if kind == "protein" and well not in marked:
                slab.add_band(light, tier, well, 0.5, fill, 0.17 * length, level * pitch * 5)
            for size, amount in content.reshape(-1, 2):
                run, volume = _run(size, sizes), amount * level * fill * pitch * 8
                sigma = length * (0.004 + 0.003 * run)
                x, y = slab.add_band(light, tier, well, run, fill, sigma, volume)
                bands.append((len(lanes), x, y, size, volume, well in marked))

    image = _photograph(rng, light + _dust(rng, slab.shape, dust, level))
    return BenchGel(
        FULL_SCALE - image if (kind == "protein" if dark is None else dark) else image,
        pl.DataFrame(bands, ["lane", "x", "y", "size", "volume", "ladder"], orient="row"),
        pl.DataFrame(lanes, ["lane", "tier", "well", "ladder"], orient="row"),
        np.reshape(tracks, (-1, slab.shape[0])),
        sizes,
        pitch,
        fill * pitch,
    )


@dataclass(frozen=True)
class _Slab:
    """Where a place on the gel, given by tier, well and run (0 to 1), is in the picture."""

    wells: int
    tiers: int
    pitch: float
    length: float
    tilt: float
    smile: float
    fan: float

    @property
    def extent(self) -> tuple[float, float]:
        """Height and width of the gel before it is tilted."""
        step = self.length + 1.5 * self.pitch
        return self.tiers * step, self.pitch * (self.wells * (1 + max(self.fan, 0)) + 1.5)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.extent
        sine = abs(np.sin(self.tilt))
        return int(height + sine * width + self.pitch), int(width + sine * height + self.pitch)

    def place(self, tier: int, well: Floats | float, run: Floats | float) -> Floats:
        """(..., 2) x and y."""
        across = (well - (self.wells + 1) / 2) * self.pitch
        outward = 2 * across / (max(self.wells - 1, 4) * self.pitch)
        x = across * (1 + self.fan * run)
        y = self.pitch + run * self.length * (1 - self.smile * outward**2)
        y = y + self.extent[0] * (tier / self.tiers - 0.5)
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        turned = np.broadcast_arrays(cos * x + sin * y, cos * y - sin * x)
        return np.asarray(np.stack(turned, -1) + np.array(self.shape[::-1]) / 2)

    def track(self, tier: int, well: int) -> Floats:
        x, y = self.place(tier, well, np.linspace(0, 1, 20)).T
        return np.asarray(np.interp(np.arange(self.shape[0]), y, x, np.nan, np.nan))

    def add_band(
        self,
        light: Plane,
        tier: int,
        well: int,
        run: float,
        fill: float,
        sigma: float,
        volume: float,
    ) -> tuple[float, float]:
        """Add exactly `volume` to `light`, lying along the front; return its centre."""
        ends = well + np.array([-fill / 2, 0, fill / 2])
        (x0, y0), (x, y), (x1, y1) = self.place(tier, ends, run)
        reach = 4 * sigma + abs(y1 - y0) + 2
        rows = np.arange(max(int(y - reach), 0), min(int(y + reach), self.shape[0]))[:, None]
        columns = np.arange(max(int(x - self.pitch), 0), min(int(x + self.pitch), self.shape[1]))
        below_x, below_y = self.place(tier, well, run + 0.01)
        dx = columns - x - (rows - y) * (below_x - x) / (below_y - y)
        dy = rows - y - (columns - x) * (y1 - y0) / (x1 - x0)
        across = 1 + np.tanh(((x1 - x0) / 2 - abs(dx)) / (0.05 * self.pitch))
        band = across * np.exp(-0.5 * (dy / sigma) ** 2)
        light[rows, columns] += volume * band / band.sum()
        return float(x), float(y)

    def patch(
        self, tier: int, wells: tuple[float, float], runs: tuple[float, float]
    ) -> NDArray[np.int32]:
        """The corners of a rectangle on the gel, for OpenCV."""
        corners = self.place(tier, np.array(wells)[[0, 1, 1, 0]], np.array(runs)[[0, 0, 1, 1]])
        return np.rint(corners).astype(np.int32)


def _run(size: float, ladder: Sequence[float]) -> float:
    """The share of the tier's length that a fragment runs: 0.14 to 0.88 within the ladder."""
    span = max(np.log(ladder[0] / ladder[-1]), 1.0)
    place = 2 * np.log(ladder[0] / size) / span - 1
    return float(0.51 + 0.37 * np.tanh(0.6 * place) / np.tanh(0.6))


def _sample(rng: np.random.Generator, kind: Kind, sizes: Floats, common: Floats) -> Floats:
    """(n, 2) size and amount of one lane's bands."""
    if kind == "agarose":
        count = rng.integers(1, 6)
        return np.column_stack([rng.permutation(sizes)[:count], rng.lognormal(0, 0.6, count)])
    if kind == "protein":
        return np.column_stack([common[:, 0], common[:, 1] * rng.lognormal(0, 0.25, len(common))])
    return np.array([[sizes[12], rng.lognormal(0, 0.6)], [sizes[7], rng.lognormal(0.5, 0.15)]])


def _ground(rng: np.random.Generator, slab: _Slab, kind: Kind, fill: float, labels: bool) -> Plane:
    """The unevenly lit slabs on their tray, with wells and their numbers."""
    share = np.full(slab.shape, 0.4, np.float32)
    unit = slab.pitch / slab.length
    runs = (-unit, 1 + 0.6 * unit) if kind == "agarose" else (-0.2 * unit, 1 + 0.2 * unit)
    numbers = np.zeros(slab.shape, np.uint8)
    for tier in range(slab.tiers):
        cv2.fillPoly(share, [slab.patch(tier, (-0.2, slab.wells + 1.2), runs)], 1.0)
    for tier, index in np.ndindex(slab.tiers, slab.wells):
        well = index + 1
        if kind == "agarose":
            half = min(fill, 0.85) / 2
            slot = slab.patch(tier, (well - half, well + half), (-0.1 * unit, 0.1 * unit))
            cv2.fillPoly(share, [slot], 0.7)
            cv2.polylines(share, [slot], True, 1.25)
        if labels:
            x, y = slab.place(tier, well - 0.25, -0.4 * unit)
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(numbers, str(well), (int(x), int(y)), font, slab.pitch / 80, 255, 2)
    lamp = np.exp(rng.normal(0, 0.08, (3, 3))).astype(np.float32)
    uneven = cv2.resize(lamp, slab.shape[::-1], interpolation=cv2.INTER_CUBIC)
    ground = GLOW[kind] * uneven * cv2.GaussianBlur(share, (0, 0), 1.0) + 40.0 * numbers
    return np.asarray(ground, np.float32)


def _dust(rng: np.random.Generator, shape: tuple[int, int], count: int, level: float) -> Plane:
    specks = np.zeros(shape, np.float32)
    places = rng.integers(0, shape, (count, 2))
    specks[places[:, 0], places[:, 1]] = level * rng.uniform(2, 12, count)
    return np.asarray(cv2.GaussianBlur(specks, (0, 0), 1.2), np.float32)


def _photograph(rng: np.random.Generator, light: Plane) -> NDArray[np.uint16]:
    deviation = np.sqrt(COUNTS_PER_PHOTON * light + READ_NOISE**2)
    counts = light + deviation * rng.standard_normal(light.shape, np.float32)
    return np.asarray(np.clip(np.rint(counts), 0, FULL_SCALE), np.uint16)

"""A sequencer's four-colour record of a slab gel, whose every lane and band is known.

A detector sweeps across the foot of the gel again and again, so each row is one scan and small
fragments, which arrive first, are at the top. The lanes wander together, swing wide or narrow while
the gel warms up, and part around bubbles. Each dye shows in all four channels.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spotlane.arrays import Floats, Mask
from spotlane.errors import InputError

Kind = Literal["fragment", "sequencing", "sparse"]

# GeneScan 400HD, in bases.
STANDARD = (50, 60, 90, 100, 120, 150, 160, 180, 190, 200, 220, 240, 260, 280, 290, 300, 320, 340,
            360, 380, 400)  # fmt: skip
# A dye's emission has a long red tail, so it shows more in the later channels than in the earlier.
CROSSTALK = ((1.0, 0.52, 0.18, 0.05), (0.21, 1.0, 0.55, 0.17), (0.03, 0.24, 1.0, 0.48),
             (0.0, 0.03, 0.19, 1.0))  # fmt: skip
GLOW = (620.0, 480.0, 410.0, 350.0)  # counts from the glass and the gel, in each channel
READ_NOISE = 9.0  # counts
MARGIN = 3.0  # spacings beside the outer lanes


@dataclass(frozen=True, eq=False)
class Scan:
    """A simulated run and its truth.

    Attributes:
        shape: The image's height and width.
        bands: lane, channel (the dye, from 1), x, y, size (bases), volume (summed counts in the
            dye's own channel), ladder (whether it belongs to the size standard).
        wells: The well of each loaded lane, from 1 at the first.
        tracks: (lanes, H), each loaded lane's x at every row.
        ladder: The sizes of the in-lane standard, which is dye 4 of a fragment run.
        crosstalk: (dyes, channels).
        spacing: Between wells, in pixels.
    """

    shape: tuple[int, int]
    bands: pl.DataFrame
    wells: tuple[int, ...]
    tracks: Floats
    ladder: tuple[float, ...]
    crosstalk: Floats
    spacing: float
    seed: int

    @cached_property
    def image(self) -> NDArray[np.uint16]:
        """(4, H, W) raw counts. It is drawn when first asked for."""
        rng = np.random.default_rng([self.seed, 1])
        height, width = self.shape
        light = np.einsum("dc,dhw->chw", self.crosstalk.astype(np.float32), self._dyes())
        # The laser is brightest in the middle of its sweep, and the gel's own glow bleaches.
        sweep = 1 - 0.15 * np.linspace(-1, 1, width) ** 2
        glow = np.outer(np.linspace(1.1, 0.95, height), sweep).astype(np.float32)
        light += np.array(GLOW, np.float32)[:, None, None] * glow
        light += np.sqrt(light / 2 + READ_NOISE**2) * rng.standard_normal(light.shape, np.float32)
        return np.asarray(light.round().clip(0, 65535), np.uint16)

    def peaks(self, scatter: float = 0.05, missed: float = 0.03, false: float = 0.03) -> Floats:
        """(n, 2) band centres as an imperfect detector would give them, in no order.

        Each is off by `scatter` spacings; a share of them is `missed`, and a share more is `false`.
        """
        rng = np.random.default_rng([self.seed, 2])
        xy = self.bands.select("x", "y").to_numpy()
        xy = xy[rng.permutation(len(xy))[round(missed * len(xy)) :]]
        corner = np.array(self.shape[::-1]) - 1
        invented = corner * rng.random((round(false * len(xy)), 2))
        found = np.vstack([rng.normal(xy, scatter * self.spacing), invented])
        return np.asarray(rng.permutation(found.clip(0, corner)), np.float64)

    def followed_by(self, tracks: Floats) -> Mask:
        """(lanes, tracks): whether a track is within a third of a spacing of all a lane's bands."""
        lane, x, y = (self.bands[name].to_numpy() for name in ("lane", "x", "y"))
        near = abs(tracks[:, y.round().astype(int)] - x) < self.spacing / 3
        return np.array([near[:, lane == k + 1].all(1) for k in range(len(self.wells))])

    def _dyes(self) -> NDArray[np.float32]:
        """(4, H, W): each lane is its trace along the run times a soft-edged bar across it."""
        height, width = self.shape
        lane, dye, y, volume = (
            self.bands[n].to_numpy() for n in ("lane", "channel", "y", "volume")
        )
        sigma = _band_sigma(y / height)[:, None]
        rows = y.round().astype(int)[:, None] + np.arange(-10, 11)
        bell = np.exp(-0.5 * ((rows - y[:, None]) / sigma) ** 2)
        traces = np.zeros((len(self.wells), 4, height))
        place = (lane[:, None] - 1, dye[:, None] - 1, rows.clip(0, height - 1))
        np.add.at(traces, place, bell * (volume / bell.sum(1))[:, None])

        dyes = np.zeros((4, height, width), np.float32)
        reach = np.arange(-int(self.spacing), int(self.spacing) + 1)
        for trace, track in zip(traces, self.tracks, strict=True):
            columns = track.round().astype(int)[:, None] + reach
            bar = 1 / (1 + np.exp((abs(columns - track[:, None]) / self.spacing - 0.34) / 0.04))
            bar /= bar.sum(1, keepdims=True)
            dyes[:, np.arange(height)[:, None], columns] += trace[:, :, None] * bar
        return dyes


def four_colour_scan(
    kind: Kind = "fragment",
    wells: int = 24,
    *,
    empty_wells: Collection[int] | float = 0.1,
    spacing: float = 8.0,
    scans: int = 2400,
    swing: float = 1.5,
    wander: float = 1.0,
    bubbles: int = 0,
    level: float = 1200.0,
    ladder: Sequence[float] = STANDARD,
    crosstalk: Sequence[Sequence[float]] = CROSSTALK,
    seed: int = 0,
) -> Scan:
    """Simulate a run on a four-colour sequencer.

    Args:
        kind: "fragment" has the alleles of six markers in dyes 1 to 3 and a size standard in dye 4;
            "sparse" has the alleles alone; "sequencing" has a band every seven scans or so.
        wells: In the comb.
        empty_wells: Their numbers from 1, or the share of the inner wells to leave empty at random.
        spacing: Between wells, in pixels.
        scans: The image's height.
        swing: How far the outer lanes are from their usual place at the first scan, in spacings.
        wander: How far the whole gel moves sideways during the run, in spacings.
        bubbles: Flaws in the gel, each pushing the lanes on both its sides away by half a spacing.
        level: About the height of a band in counts.
        ladder: The standard's sizes in bases.
        crosstalk: For each dye, its response in the four channels.
        seed: The same seed gives the same run.
    """
    rng = np.random.default_rng([seed, 0])
    if isinstance(empty_wells, int | float):
        empty_wells = np.flatnonzero(rng.random(max(wells - 2, 0)) < empty_wells) + 2
    loaded = np.setdiff1d(np.arange(1, wells + 1), list(empty_wells))
    if not len(loaded) or spacing < 2 or scans < 200:
        raise InputError("A scan needs a loaded well, a spacing of 2 px or more, and 200 scans.")
    x = _courses(rng, wells, np.linspace(0, 1, scans), swing, wander, bubbles)[loaded - 1]
    tracks = (x - x.min() + MARGIN) * spacing

    tables = []
    for lane, (well, track) in enumerate(zip(loaded, tracks, strict=True), 1):
        size, dye, run = _sample(rng, kind, np.array(ladder, np.float64), scans)
        # The gel is cooler at its edges, where fragments arrive later.
        delay = 1 + 0.1 * ((well - 0.5) / wells - 0.5) ** 2 + rng.normal(0, 0.002)
        y = scans * delay * (0.05 + 0.87 * run - 0.03 * np.sin(np.pi * run))
        heights = level * rng.lognormal(0, 0.3) * rng.lognormal(0, 0.3, len(y))
        volume = heights * 0.68 * spacing * np.sqrt(2 * np.pi) * _band_sigma(y / scans)
        x = np.interp(y, np.arange(scans), track)
        columns = {"lane": np.full(len(y), lane), "channel": dye, "x": x, "y": y, "size": size}
        standard = (dye == 4) & (kind == "fragment")
        tables.append(pl.DataFrame(columns | {"volume": volume, "ladder": standard}).sort("y"))
    return Scan(
        shape=(scans, int(tracks.max() + MARGIN * spacing)),
        bands=pl.concat(tables),
        wells=tuple((loaded - loaded[0] + 1).tolist()),
        tracks=tracks,
        ladder=tuple(ladder),
        crosstalk=np.array(crosstalk, np.float64),
        spacing=spacing,
        seed=seed,
    )


def _courses(
    rng: np.random.Generator, wells: int, t: Floats, swing: float, wander: float, bubbles: int
) -> Floats:
    """(wells, scans) the x of every well's lane, in spacings."""
    place = np.arange(wells)[:, None] + rng.normal(0, 0.04, (wells, 1))  # no comb is quite even
    side = 2 * (place + 0.5) / wells - 1

    def drift() -> Floats:
        """A smooth random course of about unit size."""
        waves = np.arange(1, 5)[:, None]
        return np.asarray((rng.normal(0, 1 / waves**1.5) * np.cos(np.pi * waves * t)).sum(0))

    warming = 1 / (1 + t / 0.25) ** 3
    outward = rng.choice([-1, 1]) * np.tan(0.7 * side) / np.tan(0.7)
    x = place + wander * drift() + swing * warming * (outward + rng.normal(0, 0.25))
    x = x + np.sqrt(wells / 48) * (0.35 * side * drift() + 0.3 * side**2 * drift())
    for _ in range(bubbles):
        away = (place - rng.uniform(0, wells)) / 4
        x = x + 0.5 * away * np.exp(0.5 - 0.5 * away**2 - 0.5 * ((t - rng.random()) / 0.06) ** 2)
    return np.asarray(x)


def _sample(
    rng: np.random.Generator, kind: Kind, ladder: Floats, scans: int
) -> tuple[Floats, NDArray[np.int64], Floats]:
    """One lane's fragments: sizes, dyes, and the sizes again on a scale from 0 to 1."""
    if kind == "sequencing":
        size = 25 + np.arange(scans // 8, dtype=np.float64)
        return size, rng.integers(1, 5, len(size)), (size - size[0]) / np.ptp(size)
    # Each dye labels two markers, a short and a long, with two alleles each that may be the same.
    marker = np.repeat(np.arange(6), 2)
    repeats = (marker + rng.uniform(0, 2.8, 12)) / 7.8 * (np.ptp(ladder) - 10) // 4
    size, dye = np.unique([ladder.min() + 5 + 4 * repeats, marker % 3 + 1], axis=1)
    if kind == "fragment":
        size, dye = np.r_[size, ladder], np.r_[dye, np.full(len(ladder), 4)]
    return size, dye.astype(np.int64), (size - ladder.min()) / np.ptp(ladder)


def _band_sigma(t: Floats) -> Floats:
    """A band's spread along the run in scans: it diffuses for as long as it is in the gel."""
    return np.sqrt(1.4 + 3.6 * t)

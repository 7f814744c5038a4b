"""One row of wells with its lanes: where they run, what they hold, and how that looks."""

from dataclasses import dataclass

import cv2
import numpy as np
from chance import Chance

STEPS = 384
"""Samples along a lane's profile, from the well (run 0) to the end of the tier (run 1)."""
RUN = np.linspace(0, 1, STEPS, dtype=np.float32)
FILLS = {
    "agarose": (0.55, 0.93),
    "protein": (0.68, 1.02),
    "blot": (0.65, 1),
    "sequencing": (0.86, 1),
}
"""The kinds of gel, each with its range of band width over pitch."""
SHARED_BANDS = {
    "agarose": (1, 2, 3, 4, 8, 20),
    "protein": (2, 4, 10, 30, 60),
    "blot": (1, 1, 1, 2, 2, 3, 10),
    "sequencing": (40, 80, 150),
}
"""How many bands the sample lanes of a gel may have in common."""


@dataclass
class Style:
    """What the tiers of one scene share. Lengths are in canvas pixels."""

    kind: str  # "agarose", "protein", "blot" or "sequencing"
    pitch: float
    stretch: float  # of the picture's height, against a picture with square pixels
    fill: float  # band width over pitch
    thickness: float  # a band's deviation along the lane
    softness: float  # of a band's ends, in pitches
    dome: float  # how much weaker a band is at its ends; negative for a dumb-bell
    bow: float  # of each band, in pitches

    @classmethod
    def draw(cls, chance, pitch):
        kind = chance.choice(list(FILLS), p=[0.46, 0.21, 0.27, 0.06])
        stretch = float(np.clip(chance.lognormal(-0.1, 0.35), 0.3, 2.2))
        fill = chance.uniform(*FILLS[kind])
        thickness = chance.scale(0.018, 0.13)
        softness, dome = chance.scale(0.012, 0.07), chance.uniform(-0.4, 0.45)
        if kind == "blot" and chance.happens(0.45):  # an overloaded control: one lumpy stripe
            fill, thickness = chance.uniform(0.92, 1.15), chance.uniform(0.06, 0.2)
            softness, dome = chance.uniform(0.04, 0.1), chance.uniform(-0.1, 0.4)
        if kind == "sequencing":
            softness, dome = chance.scale(0.015, 0.05), chance.uniform(-0.1, 0.15)
        thickness = max(thickness * pitch * stretch, 0.6)
        return cls(kind, pitch, stretch, fill, thickness, softness, dome, chance.normal(0, 0.05))


@dataclass
class Tier:
    """A drawn tier. Every array has the canvas's shape."""

    light: np.ndarray  # of the samples; a typical strong band is 1
    core: np.ndarray  # the light at the middle of the nearest lane
    across: np.ndarray  # in wells, 0 at the first
    run: np.ndarray  # 0 at the wells, 1 at the tier's end
    offset: np.ndarray  # from the nearest lane's middle, in pitches
    pitch: np.ndarray
    width: np.ndarray
    wells: int
    length: float


def draw_tier(chance, style, shape, left, wells, top, length, tilt, assay):
    """Draw `wells` lanes that start at (left, top) and run for `length` pixels.

    Tiers with the same `assay`, a seed, have the same ladder and the same kind of samples.
    """
    across, run, pitch = _coordinates(chance, style, shape, left, wells, top, length, tilt)
    bands, smears = _contents(Chance(assay), chance, style, wells, length)
    shift = chance.normal(0, chance.uniform(0.005, 0.045), wells + 2).astype(np.float32)
    fill = style.fill * chance.lognormal(0, chance.uniform(0.01, 0.07), wells + 2)
    if style.kind != "agarose" and chance.happens(0.3):  # markers are squeezed by their neighbours
        fill[[1, -2]] *= chance.uniform(0.6, 1)
    fill = fill.astype(np.float32)
    bow = (style.bow + chance.normal(0, chance.scale(0.005, 0.045), wells + 2)).astype(np.float32)
    slant = chance.normal(0, chance.scale(0.01, 0.13), wells + 2).astype(np.float32)
    lopsided = chance.normal(0, chance.scale(0.03, 0.35), wells + 2).astype(np.float32)
    widening = 1 + chance.uniform(-0.12, 0.25) * (np.clip(run, 0, 1) - 0.5)
    swelling, smear_fill = chance.uniform(0, 0.2), chance.uniform(0.8, 1.03)
    smear_dome = chance.uniform(-0.9, 0.3)
    if style.kind == "sequencing":
        swelling, smear_fill, smear_dome = 0, 1, style.dome
        slant, lopsided, bow, shift = slant / 2, lopsided / 3, bow / 2, shift / 2
        widening = 1 + (widening - 1) / 5
    rise = style.pitch * style.stretch / length
    ripple = chance.field(shape, 6 * style.pitch, style.pitch / 3) * chance.scale(0.002, 0.025)

    sides = []
    for side in (0, 1):  # only the lanes to the left and right of a pixel reach it
        lane = np.clip(np.floor(across) + side + 1, 0, wells + 1)
        index = lane.astype(np.intp)
        offset = across + 1 - lane - shift[index]
        t = np.clip(offset / (fill[index] / 2), -1.4, 1.4)
        step = (run + rise * (bow[index] * t * t + slant[index] * t / 2 + ripple)) * (STEPS - 1)
        band, smear = (
            cv2.remap(table, step.astype(np.float32), lane, cv2.INTER_LINEAR)
            for table in (bands, smears)
        )
        width = fill[index] * widening
        half = width / 2 * (1 + swelling * (np.minimum(band, 1.5) - 0.5))
        light = band * _top_hat(offset, half, style.softness) * (1 - style.dome * t * t)
        half = np.minimum(width * smear_fill, 0.97) / 2
        light += smear * _top_hat(offset, half, style.softness) * (1 - smear_dome * t * t)
        light = np.maximum(light * (1 + lopsided[index] * t / 2), 0)
        sides.append(np.stack([light, band + smear, offset, width]))

    first, second = sides
    _, core, offset, width = np.where(abs(first[2]) < abs(second[2]), first, second)
    blend = chance.uniform(0.2, 1)  # bands that meet push each other aside more than they add up
    light = np.maximum(first[0], second[0]) + blend * np.minimum(first[0], second[0])
    light *= 1 + chance.scale(0.01, 0.15) * chance.field(shape, style.pitch / 2, style.pitch / 2)
    return Tier(light, core, across, run, offset, pitch, width * pitch, wells, length)


def _top_hat(offset, half, softness):
    return 0.5 + 0.5 * np.tanh((half - abs(offset)) / (1.5 * softness))


def _coordinates(chance, style, shape, left, wells, top, length, tilt):
    """Each pixel's place across and along the lanes, under tilt, fanning, bending and smile."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    half = max(wells - 1, 1) * style.pitch / 2
    x, y = (x - left - (wells - 1) * style.pitch / 2).astype(np.float32), y.astype(np.float32)
    t = np.clip((y - top) / length, -0.3, 1.3) - 0.5
    fan = chance.normal(0, 0.09 if chance.happens(0.3) else 0.02) * min(length / (2 * half), 1.5)
    pitch = style.pitch * (1 + fan * t + chance.normal(0, 0.5) * fan * t * t)
    bend = chance.normal(0, 0.02 if chance.happens(0.2) else 0.003) * length * t * t
    across = (x - tilt / style.stretch * (y - top - length / 2) - bend) / pitch
    u = np.clip(x / half, -1.3, 1.3)
    across = across + chance.normal(0, 0.012) * half / style.pitch * u * u + (wells - 1) / 2
    smile = chance.normal(0, 0.05 if chance.happens(0.4) else 0.012) * half * style.stretch
    wave = chance.field((1, shape[1]), 1, 4 * style.pitch) * style.pitch * chance.scale(0.01, 0.12)
    lean = (tilt + chance.normal(0, 0.015)) * style.stretch
    run = (y - top + lean * x + (smile * u * u + wave) * (t + 0.6)) / length
    return across.astype(np.float32), run.astype(np.float32), np.broadcast_to(pitch, shape)


def _contents(chance, loading, style, wells, length):
    """Profiles (wells + 2, STEPS) of bands and of smears, with a blank lane at either side.

    `chance` decides what the lanes have in common, and `loading` how they differ.
    """
    sigma = max(style.thickness / length, 0.7 / STEPS)
    spreading = chance.uniform(0, 1.2 if style.kind == "agarose" else 0.5)
    start = chance.uniform(0.06, 0.5 if style.kind == "agarose" else 0.3)
    end = chance.uniform(start + 0.25, 1.0) if style.kind != "sequencing" else 1.0

    def peaks(where, strength, broad=1.0):
        width = (
            sigma * broad * (1 + spreading * (where - 0.4)) * loading.lognormal(0, 0.15, len(where))
        )
        z = (RUN - where[:, None]) / np.maximum(width, 0.6 / STEPS)[:, None]
        return strength @ np.exp(-0.5 * np.minimum(z * z, 60))

    def hump(middle, width):
        return np.exp(-0.5 * np.minimum(((RUN - middle) / width) ** 2, 60))

    rungs = chance.count(5, 18 if style.kind == "agarose" else 11)
    ladder = np.cumsum(
        np.linspace(1, chance.uniform(1, 5), rungs) * chance.lognormal(0, 0.25, rungs)
    )
    ladder = start + (end - start) * (ladder - ladder[0]) / np.ptp(ladder)
    ladder_strength = chance.lognormal(0, 0.45, rungs) * chance.scale(0.08, 1.2)
    has_ladder = chance.happens(0.35 if style.kind == "blot" else 0.8)
    places = [0, wells - 1, chance.count(0, wells - 1)]
    ladders = {
        w for w, p in zip(places, (0.7, 0.45, 0.3), strict=True) if has_ladder and chance.happens(p)
    }
    if chance.happens(0.07) or (wells == 1 and chance.happens(0.7)):
        ladders = set(range(wells))

    shared = chance.uniform(start, end, chance.choice(SHARED_BANDS[style.kind]))
    if len(shared) > 1 and chance.happens(0.4):
        shared[1] = shared[0] + sigma * chance.uniform(2.5, 7)
    shared_strength = chance.lognormal(0, chance.uniform(0.4, 1.5), len(shared))
    shared_strength /= shared_strength.max()
    if style.kind == "sequencing":  # the uncut strand outshines the rest
        shared[0], shared_strength[0] = start, chance.scale(1, 30)
    alike = 1.0 if chance.happens(0.8 if style.kind != "agarose" else 0.45) else chance.random()
    own = 0 if alike == 1 and chance.happens(0.7) else chance.count(1, 6)
    gains = chance.lognormal(0, chance.scale(0.08, 1.1), wells)
    if chance.happens(0.15):  # a dilution series
        gains *= np.geomspace(1, chance.scale(0.01, 0.3), wells)[:: chance.sign()]
    gains /= np.quantile(gains, 0.85)
    empty = chance.random(wells) < (chance.uniform(0.05, 0.5) if chance.happens(0.4) else 0)
    if chance.happens(0.05):
        empty[1::2] = True
    if wells > 6 and chance.happens(0.2):  # a gap between two groups of samples
        empty[chance.count(2, wells - 4) :][: chance.count(1, 1 + wells // 4)] = True
    trail = (
        chance.scale(0.01, 0.5)
        if chance.happens(0.5 if style.kind in ("agarose", "blot") else 0.8)
        else 0
    )
    trail_shape = hump(chance.uniform(0.2, 0.9), chance.scale(0.12, 1.0))
    smeared = chance.random() if style.kind == "agarose" and chance.happens(0.2) else 0
    primers = chance.scale(0.03, 0.5) if style.kind == "agarose" and chance.happens(0.3) else 0
    primer_run, primer_width = min(end + 0.05, 0.93), chance.uniform(1.5, 4)
    scatter, stagger = chance.scale(0.05, 0.7), sigma * chance.scale(0.05, 0.8)

    bands, smears = np.zeros((2, wells + 2, STEPS), np.float32)
    for well in range(wells):
        band, smear, lag = bands[well + 1], smears[well + 1], loading.normal(0, stagger)
        if well in ladders:
            band += peaks(ladder + lag, ladder_strength * loading.lognormal(0, 0.2), 0.75)
            smear += (
                hump(ladder.mean(), ladder.std())
                * ladder_strength.mean()
                * loading.scale(0.01, 0.5)
            )
            continue
        if empty[well]:
            continue
        if loading.happens(smeared):
            smear += hump(loading.uniform(start, end), loading.scale(0.05, 0.25)) * loading.scale(
                0.1, 1
            )
        else:
            strength = shared_strength * loading.lognormal(0, scatter, len(shared))
            band += peaks(
                shared + lag, strength * (loading.random(len(shared)) < alike), gains[well] ** 0.12
            )
            extra = loading.count(0, own)
            band += peaks(loading.uniform(start, end, extra), loading.scale(0.08, 1.2, extra))
        smear += trail * trail_shape * loading.lognormal(0, 0.3)
        band *= gains[well]
        smear *= gains[well]
        band += peaks(
            np.array([primer_run + lag]), primers * loading.lognormal(0, 0.3, 1), primer_width
        )
    window = np.clip((RUN - 0.03) / 0.04, 0, 1) * np.clip((1 - RUN) / 0.03, 0, 1)
    return bands * window, smears * window

"""Random gel pictures with the maps that the lane network is to draw from them.

The scenes are far more varied than real gels, so that a real one is nothing new to the network.
They are drawn at twice the network's resolution and reduced, as a photograph would be.
"""

from itertools import chain, pairwise
from typing import NamedTuple

import clutter
import cv2
import numpy as np
from chance import Chance
from tiers import Style, draw_tier

from spotlane.gel.bench.views import faintest_contrast

FINE = 2
"""Canvas pixels per network pixel."""


class Stack(NamedTuple):
    """Tiers one above the other, with the (left, top, right, bottom) of each one's lanes."""

    tiers: list
    boxes: np.ndarray
    tilt: float


def scene(seed, shape):
    """A grey picture (H, W) and its maps (8, H/2, W/2).

    The maps are the network's seven (centre, run, divide, clutter, seam, log pitch, log width),
    and then how visible the lanes' contents are, which says where the sizes can be judged.
    """
    chance = Chance(seed)
    if chance.happens(0.025):  # lanes that run sideways are not to be taken for lanes
        grey, maps = scene([seed, 1], shape[::-1])
        return grey.T, np.zeros_like(maps).swapaxes(1, 2)
    canvas = (FINE * shape[0], FINE * shape[1])
    # Most scenes are near the working scale; the rest teach the network to say how far off it is.
    pitch = chance.lognormal(np.log(15), 0.2) if chance.happens(0.62) else chance.scale(3.5, 44)
    style = Style.draw(chance, FINE * min(pitch, shape[1] / 1.5))
    tilt = chance.normal(0, 0.07 if chance.happens(0.2) else 0.015)
    stacks = [
        _lay_out(chance, style, canvas, *part) for part in _parts(chance, style, canvas, tilt)
    ]
    tiers = [tier for stack in stacks for tier in stack.tiers]
    boxes = np.concatenate([stack.boxes for stack in stacks])

    light = sum(tier.light for tier in tiers) * (0 if chance.happens(0.025) else 1)
    ground, inside, mottle = _ground(chance, style, stacks, tiers, boxes)
    if chance.happens(0.5):  # the halo of light scattered in the gel and the lens
        halo = cv2.blur(
            cv2.blur(light, size := (int(style.pitch * chance.scale(0.3, 1.5)) | 1,) * 2), size
        )
        ground += chance.scale(0.03, 0.5) * halo
    picture = _mark(chance, style, light + ground, tiers, boxes)
    grey, added = _photograph(chance, picture, light, shape)
    foreign = _foreign_share(grey, added, style.pitch / FINE)
    # What is lost in the ground's mottle is no more visible than what is lost in noise.
    added *= cv2.resize(cv2.blur(light, (5, 5)), shape[::-1], interpolation=cv2.INTER_AREA) > mottle
    maps = _maps(stacks, inside, added, foreign, faintest_contrast(grey))
    if chance.happens(0.2):  # wells at the bottom
        grey, maps = grey[::-1], maps[:, ::-1]
    return grey, maps


def _parts(chance, style, canvas, tilt):
    """The left, width and tilt of the room for each stack: the whole frame, or two side by side."""
    width, gap = canvas[1], style.pitch * chance.scale(0.9, 4)
    if width < 7 * style.pitch + gap or not chance.happens(0.17):
        return [(0, width, tilt)]
    first = (width - gap) * np.clip(chance.normal(0.5, 0.1), 0.25, 0.75)
    second = (first + gap, width - first - gap, tilt + chance.normal(0, 0.015))
    return [(0, first, tilt), second]


def _lay_out(chance, style, canvas, offset, width, tilt):
    """Tiers one above the other, in the `width` columns from `offset` on."""
    height, alone = canvas[0], width == canvas[1]
    room = height / (style.pitch * style.stretch)
    count = 1 + (
        room > 4
        and chance.happens({"blot": 0.38, "agarose": 0.27, "protein": 0.12}.get(style.kind, 0))
    )
    count += count == 2 and room > 9 and chance.happens(0.15)
    share = chance.uniform(0.88, 1.15) if chance.happens(0.5) else chance.uniform(0.25, 0.9)
    share = share if alone else chance.uniform(0.75, 1)
    wells = 1 if chance.happens(0.04) else int(np.clip(share * width / style.pitch, 1, 60))
    left = offset + (width - wells * style.pitch) * chance.uniform(0.1, 0.9) + style.pitch / 2
    top = height * chance.uniform(-0.25 / count, 0.25)
    span = (height * chance.uniform(0.75, 1.15) - top) / count
    tiers, boxes, assay = [], [], chance.count(0, 2**31)
    for n in range(count):
        start, number = left, wells
        if n and alone and (style.kind != "agarose" or chance.happens(0.25)):
            start += style.pitch * chance.normal(0, 0.7)
            tilt += chance.normal(0, 0.015)
        if n and chance.happens(0.25):
            number = chance.count(1, wells)
        assay += chance.happens(0.4)
        length, y = span * chance.uniform(0.78, 0.95), top + n * span
        tiers.append(draw_tier(chance, style, canvas, start, number, y, length, tilt, assay))
        boxes.append((start - style.pitch / 2, y, start + (number - 0.5) * style.pitch, y + length))
    return Stack(tiers, np.array(boxes), tilt)


def _ground(chance, style, stacks, tiers, boxes):
    """The light of slabs, wells, dyes and surroundings; the slabs' mask; the mottle's depth."""
    shape, pitch = tiers[0].light.shape, style.pitch
    glow = chance.scale(0.01, 0.8) if style.kind == "blot" else chance.scale(0.04, 2.0)
    apart = style.kind != "agarose" and chance.happens(0.9)
    inside, ground = np.zeros((2, *shape), np.float32)
    stacked = style.kind == "protein" and len(tiers) == len(stacks) and chance.happens(0.4)
    stacking = stacked * pitch * style.stretch * chance.uniform(0.5, 2.5)
    gap = stacks[-1].boxes[:, 0].min() - stacks[0].boxes[:, 2].max()
    slabs = [(box, s.tilt) for s in stacks for box in (s.boxes if apart else [_hull(s.boxes)])]
    for box, tilt in slabs:
        sides, ends = pitch * chance.scale(0.3, 5, 2), pitch * chance.scale(0.1, 1.0, 2)
        if len(stacks) > 1:  # gels that lie side by side may touch
            sides = np.minimum(sides, gap * chance.uniform(0.25, 0.52))
        if apart and len(boxes) > len(stacks):
            ends = np.minimum(ends, 0.05 * (box[3] - box[1]))
        elif style.kind == "agarose":
            ends[0] += pitch * (0.4 + chance.happens(0.5) * chance.uniform(0, 1.6))
        elif style.kind == "protein":
            ends[0] += stacking + pitch * chance.uniform(0, 1.5) * (stacking > 0)
        outline = box + np.array([-sides[0], -ends[0], sides[1], ends[1]])
        mask, rim = clutter.slab(chance, shape, *outline, tilt)
        inside = np.maximum(inside, mask)
        if chance.happens(0.35):
            ground += rim * chance.scale(0.03, 1.5) * chance.sign(0.85)
        for _ in range(
            chance.count(1, 3) * (len(slabs) == 1 and chance.happens(0.15))
        ):  # a tray's walls
            outline += pitch * chance.scale(0.05, 0.6, 4) * [-1, -1, 1, 1]
            ground += clutter.slab(chance, shape, *outline, tilt)[1] * chance.scale(0.1, 2)
    outside = chance.uniform(0, 0.9) if chance.happens(0.85) else chance.uniform(1, 2.5)
    if chance.happens(
        0.03 if len(stacks) > 1 else 0.15 if len(slabs) > 1 else 0.35
    ):  # the gel fills the frame
        inside, ground = np.ones_like(inside), np.zeros_like(ground)
    level = glow * (outside + (1 - outside) * inside)
    level *= np.exp(chance.scale(0.03, 0.5) * chance.field(shape, *chance.scale(100, 400, 2)))
    if chance.happens(0.4):  # stain that has run the other way
        level *= np.exp(
            chance.scale(0.03, 0.3) * chance.field(shape, pitch * chance.scale(1, 4), 500)
        )
    mottle = min(chance.scale(0.004, 0.1), 0.04 / glow) if chance.happens(0.7) else 0
    for cell in pitch * chance.scale(0.12, 2, 2):
        level *= 1 + mottle * chance.field(
            shape, *np.maximum(cell * chance.lognormal(0, 0.4, 2), 1.5)
        )
    ground += level

    has_wells = chance.happens({"agarose": 0.8, "protein": 0.45}.get(style.kind, 0))
    has_wells |= stacked or (style.kind == "agarose" and len(tiers) > 1 and chance.happens(0.85))
    well_strength = min(glow * chance.scale(0.1, 1), 0.8)
    for tier in tiers:
        if has_wells:
            ground += clutter.wells(chance, style, tier, well_strength, stacking)
        if has_wells and style.kind == "agarose" and chance.happens(0.15):
            ground += well_strength * chance.scale(0.2, 2) * clutter.backflow(chance, style, tier)
        if style.kind == "agarose" and chance.happens(0.2):
            ground -= level * chance.uniform(0.1, 0.8) * clutter.dye_shadows(chance, style, tier)
        if style.kind == "agarose" and chance.happens(0.06):  # a fluorescent dye
            ground += chance.scale(0.05, 0.8) * clutter.dye_shadows(chance, style, tier)
        for run in (chance.uniform(0.02, 0.1), 0.99):
            if style.kind == "protein" and chance.happens(0.3):
                ground += chance.scale(0.05, 1.5) * clutter.dye_front(chance, style, tier, run)
    if chance.happens(0.35):
        bars = clutter.bars(chance, shape, *_hull(boxes), pitch)
        ground += chance.scale(0.05, 2) * (1 - inside) * bars
    if chance.happens(0.3):
        ground += min(glow, 0.5) * chance.scale(0.05, 0.6) * clutter.streaks(chance, shape, pitch)
    return ground, inside, glow * mottle


def _hull(boxes):
    return np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]


def _mark(chance, style, picture, tiers, boxes):
    """Add dirt, a ruler, and what people write on a gel or its picture."""
    shape, pitch = picture.shape, style.pitch
    left, top, right, bottom = boxes[chance.count(0, len(boxes) - 1)]

    def beside(nearest, farthest):
        side, away = chance.sign(), pitch * chance.uniform(nearest, farthest)
        return (left - away if side < 0 else right + away), side

    if chance.happens(0.75):
        picture += chance.scale(0.1, 2.5) * chance.sign(0.9) * clutter.dirt(chance, shape, pitch)
    if chance.happens(0.3):
        picture += chance.scale(0.03, 1) * chance.sign(0.8) * clutter.blotches(chance, shape, pitch)
    if chance.happens(0.17):
        picture += chance.scale(0.2, 2) * clutter.ruler(chance, shape, beside(1.8, 3.5)[0], pitch)
    ink = chance.scale(0.1, 2) * chance.sign(0.75)
    if chance.happens(0.2):
        y = top - pitch * chance.uniform(0, 0.8) if chance.happens(0.75) else bottom + pitch / 3
        places = [(x, y) for x in np.arange(left + pitch / 2, right, pitch)]
        picture += ink * clutter.labels(chance, shape, places, pitch * chance.uniform(0.2, 0.5))
    if chance.happens(0.25):
        x, side = beside(0.7, 1.6)
        places = [(x, y) for y in chance.uniform(top, bottom, chance.count(1, 9))]
        ticks = -side * chance.happens(0.6)
        picture += ink * clutter.labels(
            chance, shape, places, pitch * chance.uniform(0.18, 0.5), ticks
        )
    if chance.happens(0.1):
        places = chance.random((chance.count(1, 4), 2)) * shape[::-1]
        picture += ink * clutter.labels(chance, shape, places, pitch * chance.uniform(0.2, 0.8))
    if pitch > 12 and chance.happens(0.12):
        side = chance.sign(0.35)
        y = top + (bottom - top) * (0.5 + side * chance.uniform(0.4, 0.55))
        columns = np.arange(left + pitch / 2, right, pitch)
        picture += ink * clutter.slanted_labels(chance, shape, columns, y, side, pitch)
    if chance.happens(0.2):
        count = chance.count(1, 6)
        rows = chance.choice([top - pitch, bottom + pitch], count)
        places = np.c_[chance.uniform(left, right, count), rows]
        if chance.happens(0.5):
            places = np.c_[np.full(count, beside(1.2, 2.5)[0]), chance.uniform(top, bottom, count)]
        picture += ink * clutter.scribbles(chance, shape, places, pitch)
    if chance.happens(0.04):  # lines ruled between the lanes
        across = tiers[0].across + 0.5
        lines = abs(across - np.clip(np.rint(across), 0, tiers[0].wells)) * pitch < 1
        picture += abs(ink) * chance.sign() * lines
    return picture


def _photograph(chance, picture, light, shape):
    """The camera's picture from 0 to 1, and how much of it per unit of light the lanes add."""
    floor = np.quantile(picture[::4, ::4], 0.02) - chance.scale(0.005, 0.3)
    if chance.happens(0.12):  # the ground is clipped to black
        floor = np.quantile(picture[::4, ::4], chance.uniform(0.1, 0.5))
    ground = float(np.median((picture - light)[::4, ::4]))
    ceiling = max(ground, floor) + (chance.scale(0.25, 1.5) if chance.happens(0.45) else 4)
    gamma = chance.uniform(0.5, 1.5) if chance.happens(0.5) else 1
    blur = chance.scale(0.4, 1.8)

    def expose(scene):
        scene = cv2.GaussianBlur(scene.astype(np.float32), (0, 0), blur)
        scene = np.clip((scene - floor) / (ceiling - floor), 0, 1).astype(np.float32) ** gamma
        return cv2.resize(scene, shape[::-1], interpolation=cv2.INTER_AREA)

    grey = expose(picture)
    added = grey - expose(picture - light)
    noise = chance.standard_normal(shape, np.float32)
    if chance.happens(0.35):
        noise = 1.5 * cv2.GaussianBlur(
            noise, (0, 0), sigmaX=chance.scale(0.4, 1), sigmaY=chance.scale(0.4, 1)
        )
    if chance.happens(0.1):  # the moire of a photographed screen, or a scanner's streaks
        noise += chance.field(shape, *chance.permutation([chance.scale(1, 3), chance.scale(8, 90)]))
    grey += noise * max(float(np.quantile(added, 0.999)), 0.02) * chance.scale(0.0005, 0.045)
    if chance.happens(0.2):
        _, data = cv2.imencode(
            ".jpg", _bytes(grey), [cv2.IMWRITE_JPEG_QUALITY, chance.count(70, 98)]
        )
        grey = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) / np.float32(255)
    if chance.happens(0.12):  # a margin of the figure that the picture was cut from
        margin = np.ones(shape, bool)
        top, bottom, left, right = chance.integers(0, 2 + min(shape) // 10, 4)
        margin[top : shape[0] - bottom, left : shape[1] - right] = False
        grey[margin], added[margin] = chance.choice([grey.min(), grey.max(), 1]), 0
    return grey.astype(np.float32), added


def _bytes(grey):
    return np.uint8(np.clip(grey, 0, 1) * 255)


def _foreign_share(grey, added, pitch):
    """From 0 to 1: how much of what a lane's profile would show here is not from the samples."""

    def relief(light):
        light = cv2.blur(light.astype(np.float32), (max(round(pitch / 2), 1) | 1, 1))
        fine, coarse = (cv2.GaussianBlur(light, (1, 0), 0, sigmaY=scale) for scale in (0.8, 2.5))
        return cv2.GaussianBlur((fine - coarse) ** 2, (1, 0), 0, sigmaY=1.0)

    foreign = relief(grey - added) * (grey < 0.98)  # nothing shows through a clipped band
    return foreign / (foreign + relief(added) + faintest_contrast(grey) ** 2)


def _maps(stacks, inside, added, foreign, faintest):
    size = (added.shape[1] // 2, added.shape[0] // 2)

    def reduced(values):
        return cv2.resize(
            np.ascontiguousarray(values, np.float32), size, interpolation=cv2.INTER_AREA
        )

    contrast = cv2.blur(added, (3, 3)) / faintest
    seen = reduced(np.clip(contrast / 2 - 0.7, 0, 1))
    maps = np.zeros((8, *size[::-1]), np.float32)
    centre, run, divide, cluttered, seam, pitch, width, visible = maps
    cluttered[:] = reduced(foreign)
    spans = [[] for _ in stacks]
    for side, tier in ((n, tier) for n, stack in enumerate(stacks) for tier in stack.tiers):
        held = (tier.core > 0.002) & (tier.light > 0.001)
        shown = cv2.dilate(seen * (reduced(held) > 0.3), np.ones((3, 1), np.uint8))
        reach = np.minimum(0.62 * tier.width / tier.pitch, 0.5)
        ridge = 0.5 + 0.5 * np.cos(np.pi * np.minimum(abs(tier.offset) / reach, 1))
        real = (tier.across > -0.5) & (tier.across < tier.wells - 0.5)
        np.maximum(centre, shown * reduced(ridge * real), out=centre)
        np.maximum(visible, shown, out=visible)
        pitch[shown > 0] = np.log(reduced(tier.pitch) / FINE)[shown > 0]
        width[shown > 0] = np.log(reduced(tier.width) / FINE)[shown > 0]
        clear = 0.25 * tier.pitch / tier.length  # of the wells
        along = (tier.run > np.minimum(clear, 0.06)) & (tier.run < 1)
        beside = reduced(abs(tier.across - (tier.wells - 1) / 2) < tier.wells / 2)
        if (filled := reduced(tier.run)[shown > 0.5]).size:
            np.maximum(run, beside * reduced(along * inside), out=run)
            spans[side].append((reduced(tier.run), filled.min(), filled.max(), beside))
    for (upper, _, last, above), (lower, first, _, below) in chain(*map(pairwise, spans)):
        between = (upper > min(last, 0.95)) & (lower < max(first, 0.05))
        np.maximum(divide, between * np.maximum(above, below), out=divide)
    if len(stacks) > 1 and all(spans):
        left, right = (stack.tiers[0] for stack in stacks)
        seam[:] = reduced((left.across > left.wells - 0.5) & (right.across < -0.5))
    return maps

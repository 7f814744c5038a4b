"""Everything in a gel picture that is not a lane. Each function returns light to add."""

import string

import cv2
import numpy as np


def wells(chance, style, tier, strength, stacking):
    """A row of wells: dark slots, glowing rims or both, and often more of them than lanes.

    They lie `stacking` pixels before the tier's start, as in the stacking gel of a protein gel.
    """
    half_height = max(style.pitch * style.stretch * chance.uniform(0.05, 0.2), 1.2)
    dy = tier.run * tier.length + stacking
    if stacking:  # deep pockets, open at the top
        depth = style.pitch * chance.uniform(0, 0.8)
        half_height, dy = half_height + depth, dy + half_height + depth
    rows = np.flatnonzero((abs(dy) < 4 * half_height + 4).any(axis=1))
    light = np.zeros_like(tier.light)
    if len(rows) < 2:
        return light
    dy, across = dy[rows], tier.across[rows]
    well = np.rint(across)
    dx = (across - well) * style.pitch
    rounding = chance.uniform(0.2, 1) * min(half_height, max(0.25 * style.pitch, 1.2))
    half_width = min(style.fill, 0.88) * style.pitch / 2 * chance.uniform(0.9, 1.1)
    outside = -rounding + np.hypot(
        np.maximum(abs(dx) - half_width + rounding, 0),
        np.maximum(abs(dy) - half_height + rounding, 0),
    )
    slot = 0.5 - 0.5 * np.tanh(outside / chance.uniform(0.5, 1.5))
    rim = np.exp(-0.5 * np.minimum((outside / chance.uniform(0.5, 1.4)) ** 2, 60))
    rim *= 1 + chance.uniform(-1, 1) * np.clip(dy / half_height, -1, 1)
    rim *= 1 + chance.uniform(0.1, 0.6) * chance.field(rim.shape, 4, style.pitch / 3)
    look = chance.uniform(-1, 0.15) * slot + chance.uniform(-0.4, 1) * rim
    if style.kind == "protein" and chance.happens(0.6):  # only the pocket's floor takes up stain
        look = rim * np.clip(np.maximum(dy / half_height, 0) ** 3, chance.uniform(0, 0.3), 1)
    elif chance.happens(0.3):  # some wells catch the light
        glints = chance.random(64) * (chance.random(64) < 0.3)
        look += (rim + chance.random() * slot) * glints[well.astype(int) % 64]
    look /= max(abs(look).max(), 0.3)
    present = (well >= -chance.count(0, 3)) & (well < tier.wells + chance.count(0, 3))
    each = chance.lognormal(0, chance.uniform(0.1, 0.6), 64)[well.astype(int) % 64]
    light[rows] = strength * look * present * each
    return light


def backflow(chance, style, tier):
    """Blobs of a charged dye that have left some wells in the wrong direction, from 0 to 1."""
    pitch, well = style.pitch * style.stretch, np.rint(tier.across).astype(int)
    z = (tier.run * tier.length / pitch + chance.uniform(0.4, 1.3)) / chance.uniform(0.1, 0.35)
    each = chance.uniform(0.5, 1, 64) * (chance.random(64) < chance.uniform(0.4, 1.3))
    within = (abs(tier.offset) < style.fill / 2) * (well >= 0) * (well < tier.wells)
    blobs = np.exp(-0.5 * np.minimum(z * z, 60)) * each[well % 64] * within
    return cv2.GaussianBlur(blobs.astype(np.float32), (0, 0), style.pitch * chance.scale(0.04, 0.2))


def dye_front(chance, style, tier, run):
    """A stripe across all lanes and past them: a dye front, or the edge of a stacking gel."""
    shape = tier.light.shape
    wobble = chance.field((1, shape[1]), 1, style.pitch) * chance.scale(0.1, 1.5)
    z = ((tier.run - run) * tier.length + wobble) / (style.pitch * chance.scale(0.04, 0.25))
    beyond = abs(tier.across - (tier.wells - 1) / 2) - tier.wells / 2 - chance.uniform(0, 2)
    level = 1 + 0.2 * chance.field((1, shape[1]), 1, 3 * style.pitch)
    return np.exp(-0.5 * np.minimum(z * z, 60)) * np.clip(0.5 - 2 * beyond, 0, 1) * level


def dye_shadows(chance, style, tier):
    """Soft blobs of loading dye in the lanes, from 0 to 1."""
    z = (
        (tier.run - chance.uniform(0.3, 1))
        * tier.length
        / (style.pitch * chance.uniform(0.25, 0.7))
    )
    each = chance.random(64) * (chance.random(64) < chance.uniform(0.2, 1.5))
    well = np.rint(tier.across).astype(int)
    blobs = (
        np.exp(-0.5 * np.minimum(z * z, 60)) * each[well % 64] * (well >= 0) * (well < tier.wells)
    )
    return cv2.GaussianBlur(
        blobs.astype(np.float32), (0, 0), style.pitch * chance.uniform(0.15, 0.3)
    )


def slab(chance, shape, left, top, right, bottom, tilt):
    """The mask of a gel or membrane with slightly crooked sides, and its glinting outline."""
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
    middle = corners.mean(axis=0)
    corners += (corners - middle)[:, ::-1] * [tilt, -tilt] + chance.normal(0, 2, (4, 2))
    sides = np.linspace(corners, np.roll(corners, -1, axis=0), 8, endpoint=False, axis=1)
    outline = sides.reshape(-1, 2) + chance.normal(0, chance.scale(0.1, 2.5), (32, 2))
    mask, rim = np.zeros((2, *shape), np.uint8)
    cv2.fillPoly(mask, [_fixed(outline)], 255, cv2.LINE_AA, 4)
    cv2.polylines(rim, [_fixed(outline)], True, 255, chance.count(1, 4), cv2.LINE_AA, 4)
    glint = np.maximum(0.5 + 0.5 * chance.field(shape, *chance.scale(8, 120, 2)), 0)
    return mask / np.float32(255), rim / np.float32(255) * glint


def dirt(chance, shape, pitch):
    """Specks, fibres, scratches and bubbles, from 0 to 1."""
    ink = np.zeros(shape, np.uint8)
    size = np.array(shape[::-1])
    largest = max(chance.scale(0.03, 0.2) * pitch, 1)
    for _ in range(int(chance.scale(1, 250 if chance.happens(0.25) else 20))):
        axes = chance.scale(0.3, largest) * np.array([1, chance.uniform(1, 2)])
        box = (tuple(chance.random(2) * size), tuple(2 * axes), chance.uniform(0, 180))
        cv2.ellipse(ink, box, int(chance.scale(25, 255)), -1, cv2.LINE_AA)
    for _ in range(chance.poisson(0.8)):
        heading = chance.uniform(0, 6.3) + np.cumsum(chance.normal(0, chance.scale(0.03, 0.8), 12))
        steps = np.c_[np.cos(heading), np.sin(heading)] * pitch * chance.scale(0.04, 0.5)
        path = chance.random(2) * size + np.cumsum(steps, axis=0)
        cv2.polylines(ink, [_fixed(path)], False, chance.count(30, 255), 1, cv2.LINE_AA, 4)
    for _ in range(chance.poisson(0.4)):
        centre = tuple(int(v) for v in chance.random(2) * size)
        radius = int(pitch * chance.scale(0.08, 0.6)) + 1
        cv2.circle(ink, centre, radius, chance.count(30, 200), 1, cv2.LINE_AA)
    return ink / np.float32(255)


def blotches(chance, shape, pitch):
    """Stains, reflections and thumb marks of no particular form, from 0 to about 1."""
    light = np.zeros(shape, np.float32)
    for _ in range(chance.count(1, 5)):
        axes = pitch * chance.scale(0.15, 2.5) * np.array([1, chance.uniform(1, 2.5)])
        box = (tuple(chance.random(2) * shape[::-1]), tuple(axes), chance.normal(0, 45))
        cv2.ellipse(light, box, chance.scale(0.15, 1), -1)
    light *= np.maximum(1 + 0.5 * chance.field(shape, pitch / 3, pitch / 3), 0)
    return cv2.GaussianBlur(light, (0, 0), min(pitch * chance.scale(0.03, 0.4), 8))


def scribbles(chance, shape, places, pitch):
    """Strokes of a felt pen, or the shores of puddles, that start at `places`; from 0 to 1."""
    ink = np.zeros(shape, np.uint8)
    weight = int(pitch * chance.scale(0.04, 0.25)) + 1
    for start in places:
        turns = np.repeat(chance.normal(0, 0.6, chance.count(3, 25)), 3)
        heading = chance.uniform(0, 6.3) + np.cumsum(turns)
        steps = np.c_[np.cos(heading) + chance.normal(0, 0.4), np.sin(heading)]
        path = start + np.cumsum(steps, axis=0) * pitch * chance.scale(0.07, 0.25)
        cv2.polylines(ink, [_fixed(path)], False, 255, weight, cv2.LINE_AA, 4)
    return ink / np.float32(255)


def slanted_labels(chance, shape, columns, y, side, pitch):
    """A name for each lane, written upright or aslant, above (`side` -1) or below (1) row `y`."""
    angle = np.pi / 2 if chance.happens(0.65) else chance.uniform(0.6, 1.2)
    height, ink = pitch * chance.uniform(0.3, 0.65), np.zeros(shape, np.float32)
    tall = int(2 * height) + 8
    for x in columns:
        word = labels(chance, (tall, 5 * tall), [(2.5 * tall, tall / 2)], height, letters=9)
        used = np.flatnonzero(word.any(axis=0))
        turn = cv2.getRotationMatrix2D((0, 0), np.degrees(angle), 1)
        turn[:, 2] = [x, y] - turn[:, :2] @ [used[0 if side < 0 else -1], tall / 2]
        ink += cv2.warpAffine(word, turn, shape[::-1])
    return np.minimum(ink, 1)


def streaks(chance, shape, pitch):
    """Creases, shadows and the marks of a tray: long and straight, but of no lane's width."""
    light = np.zeros(shape, np.float32)
    for _ in range(chance.count(1, 3)):
        upright = chance.happens(0.5)
        thin = chance.scale(0.04, 0.3) if chance.happens(0.65) else chance.scale(1.8, 4)
        size = (thin * pitch, chance.uniform(0.3, 3) * shape[0 if upright else 1])
        angle = chance.normal(0, 3) + (0 if upright else 90)
        corners = cv2.boxPoints((tuple(chance.random(2) * shape[::-1]), size, angle))
        cv2.fillPoly(light, [_fixed(corners)], chance.uniform(-1, 1), 8, 4)
    return cv2.GaussianBlur(light, (0, 0), chance.scale(0.6, 6))


def labels(chance, shape, places, height, ticks=0, letters=4):
    """Text centred at each (x, y) of `places`, from 0 to 1; `ticks` adds a dash to one side."""
    ink = np.zeros(shape, np.uint8)
    font = int(
        chance.choice(
            [cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]
        )
    )
    alphabet = list(
        string.digits
        + ("00000" if letters < 5 and chance.happens(0.6) else string.ascii_letters + "+-")
    )
    letters, size = chance.count(letters // 3, letters), max(height, 4) / 22
    weight = chance.count(1, 2 + int(height / 12))
    for x, y in places:
        text = "".join(chance.choice(alphabet, chance.count(max(letters - 1, 1), letters)))
        (width, tall), _ = cv2.getTextSize(text, font, size, weight)
        corner = (int(x - width / 2), int(y + tall / 2))
        cv2.putText(ink, text, corner, font, size, 255, weight, cv2.LINE_AA)
        if ticks:
            start = x + ticks * (width / 2 + 2)
            cv2.line(ink, (int(start), int(y)), (int(start + ticks * height), int(y)), 255, weight)
    return ink / np.float32(255)


def ruler(chance, shape, x, pitch):
    """An upright scale with even ticks and numbers, from 0 to 1."""
    ink = np.zeros(shape, np.uint8)
    step, reach = (
        max(pitch * chance.scale(0.12, 1.2), 3),
        pitch * chance.uniform(0.2, 0.8) * chance.sign(),
    )
    weight, every = chance.count(1, 3), chance.choice([2, 5, 10])
    marks = np.arange(chance.uniform(0, step), shape[0], step)
    for n, y in enumerate(marks):
        cv2.line(
            ink, (int(x), int(y)), (int(x + reach * (1 if n % every else 1.7)), int(y)), 255, weight
        )
    for edge in (x, x + 1.7 * reach)[: chance.count(0, 2)]:
        cv2.line(ink, (int(edge), 0), (int(edge), shape[0]), 255, weight)
    places = [(x + chance.uniform(1, 2.3) * reach, y + step) for y in marks[::every]]
    return np.maximum(
        ink / np.float32(255), labels(chance, shape, places, pitch * chance.uniform(0.25, 0.6))
    )


def bars(chance, shape, left, top, right, bottom, pitch):
    """The long straight edges of a tray, box or lamp outside the given rectangle."""
    light = np.zeros(shape, np.float32)
    for _ in range(chance.count(1, 6)):
        away, lean = pitch * chance.scale(0.1, 4), chance.normal(0, 5)
        thickness = int(pitch * chance.scale(0.05, 1.5)) + 1
        away += thickness / 2
        a, b = np.sort(chance.uniform(-0.5, 0.3, 2) + np.array([0, 1.2]))
        if chance.happens(0.6):
            x = left - away if chance.happens(0.5) else right + away
            ends = [(x - lean, a * shape[0]), (x + lean, b * shape[0])]
        else:
            y = top - away if chance.happens(0.5) else bottom + away
            ends = [(a * shape[1], y - lean), (b * shape[1], y + lean)]
        cv2.polylines(
            light, [_fixed(np.array(ends))], False, chance.uniform(-0.3, 1), thickness, 8, 4
        )
    return light * (1 + chance.scale(0.03, 0.5) * chance.field(shape, *chance.scale(5, 100, 2)))


def _fixed(points):
    """Points with four fractional bits, as OpenCV draws them."""
    return np.rint(points * 16).astype(np.int32)

"""Which bands of a bench gel may be wells, dye fronts, rims or dirt.

A real band can look the same, so they are flagged and kept.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.gel.bands.survey import STRIPE_BESIDE, highest_bands
from spotlane.gel.bands.volumes import LaneBands
from spotlane.gel.lanes import Gel
from spotlane.imaging.robust import MAD_TO_SIGMA

# Wells and rims lie within this many lane widths of a lane's end, and this share of its length.
END_WIDTHS, END_SHARE = 0.35, 0.1
# A band this high beside the gel's highest may be an overloaded control, fused with its neighbours.
# It is in doubt only if it goes on at this share of its height, in a lane of so many bands.
PROMINENT, UNBROKEN, MANY_BANDS = 0.5, 0.9, 6
# Lanes are apart if their usual band falls below this share of its height between them.
PARTED = 0.5
# A lane may overrun its well or the front by this share of its length.
OVERRUN = 0.25
# A border of the run shows in so many lanes, and in this share of the tier's.
BORDER_LANES, BORDER_SHARE = 3, 1 / 3
# The slot of a well reaches this many lane widths from its middle, rims included, and lies so many
# deviations below the ground.
SLOT_REACH, SLOT_DEPTH = 0.4, 5.0


def find_artefacts(gel: Gel, lanes: Sequence[LaneBands]) -> list[Mask]:
    """For each lane, which bands are in doubt, by their own looks or by lying outside the run."""
    if gel.crosstalk is not None or not lanes:  # a sequencer's detector sees only what passes it
        return [np.zeros(len(lane.bands), bool) for lane in lanes]
    highest = highest_bands(lanes, len(gel.channels))
    modest = [lane.brightness < PROMINENT * highest[lane.bands["channel"]] for lane in lanes]
    # Where lanes touch, every band goes on beside its lane.
    usual = np.concatenate([lane.beside.min(axis=1) for lane in lanes])
    parted = len(usual) > 0 and np.quantile(usual, 0.5, method="lower") < PARTED
    foreign = [
        course.is_cluttered(lane.bands["y"]) | (parted & _goes_on(lane, low))
        for course, lane, low in zip(gel.lanes, lanes, modest, strict=True)
    ]
    borders = [_borders(*one) for one in zip(lanes, foreign, modest, strict=True)]
    top, bottom = (_shared(gel, rows) for rows in np.transpose(borders))
    found = []
    for n, lane in enumerate(lanes):
        y, width = lane.bands["y"], 2 * lane.aperture.core
        end = min(END_WIDTHS * width, END_SHARE * len(lane.rows))
        first, last = np.fmax(top[n], lane.rows[0] + end), np.fmin(bottom[n], lane.rows[-1] - end)
        outside = (y < first) | (y > last)
        found.append((foreign[n] | (outside & modest[n])) & ~lane.bands["edited"])
    return found


def _goes_on(lane: LaneBands, modest: Mask) -> Mask:
    """The bands that continue on both sides of their lane."""
    beside = lane.beside.min(axis=1)
    front = (beside > UNBROKEN) & (len(beside) >= MANY_BANDS)
    return np.asarray(front | (modest & (beside > STRIPE_BESIDE)))


def _borders(lane: LaneBands, foreign: Mask, modest: Mask) -> tuple[float, float]:
    """The rows near a lane's top and bottom at which a well or front ends the run; NaN if none."""
    y, reach = lane.bands["y"], SLOT_REACH * 2 * lane.aperture.core
    # Sharpening, which cameras do unasked, digs a trench beside every strong band.
    slots = np.array([row for row in _slots(lane) if (abs(y[~modest] - row) > 2 * reach).all()])
    near = OVERRUN * len(lane.rows)
    above = [row for row in (*y[foreign], *(slots + reach)) if row < lane.rows[0] + near]
    below = [row for row in (*y[foreign], *(slots - reach)) if row > lane.rows[-1] - near]
    return max(above, default=np.nan), min(below, default=np.nan)


def _slots(lane: LaneBands) -> Floats:
    """The rows of thin dips that are darker than the gel on both sides: samples only add light."""
    level = lane.profile.sum(axis=0) / np.float32(lane.aperture.left + lane.aperture.right)
    level, sunken = cv2.blur(np.stack([level, lane.sunken]), (3, 1))
    thin = np.ones((1, round(SLOT_REACH * 2 * lane.aperture.core) | 1), np.uint8)
    dip = cv2.morphologyEx(level[None], cv2.MORPH_BLACKHAT, thin)[0]
    # Rows three apart share no pixel after the blur.
    noise = MAD_TO_SIGMA * np.median(abs(level[3:] - level[:-3])) / np.sqrt(2)
    return np.asarray(lane.rows[np.minimum(dip, sunken) > SLOT_DEPTH * noise], np.float64)


def _shared(gel: Gel, rows: Floats) -> Floats:
    """A border's row in every lane of the tiers where enough lanes agree on one; else NaN."""
    tiers, x, width = np.transpose(
        [(one.tier, one.tie_points[0, 0], one.width) for one in gel.lanes]
    )
    shared = np.full(len(rows), np.nan)
    for tier in np.unique(tiers):
        members = tiers == tier
        seen = np.flatnonzero(members & np.isfinite(rows))
        level = abs(np.diff(rows[seen])) < 0.5 * width[seen[1:]]
        seen = np.union1d(seen[:-1][level], seen[1:][level])
        if len(seen) >= max(BORDER_LANES, BORDER_SHARE * members.sum()):
            shared[members] = np.interp(x[members], x[seen], rows[seen])
    return shared

"""Dye crosstalk: estimating it from the bands, and undoing it.

Each dye shows in every detector channel. Row k of the crosstalk matrix is the response of each
channel to dye k, which is the dye that channel k is meant for; the diagonal is 1.
"""

from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spotlane.arrays import Floats, Indices
from spotlane.errors import InputError
from spotlane.gel.peaks import BandCentres
from spotlane.kernels import in_chunks

# More bands than this add time but no accuracy.
MOST_BANDS = 1500
# Bands of one dye lie within this angle of its colour, in radians.
SAME_COLOUR = 0.12
# A dye needs this many bands of its own, and this share of all.
FEWEST_BANDS, LEAST_SHARE = 4, 0.01
# How many more groups of bands than channels are considered as dyes.
SPARE_GROUPS = 4
# If the least singular value of some colours is below this, one is a blend of the others.
BLEND = 0.05
# Unmixing by a matrix whose condition number is greater returns little but noise.
WORST_CONDITION = 100.0


@dataclass(frozen=True)
class Crosstalk:
    """The (dyes, channels) `matrix`, and the dyes, from 1, that had no bands to show theirs."""

    matrix: Floats
    unseen: tuple[int, ...] = ()


def estimate_crosstalk(planes: NDArray[np.float32], bands: BandCentres) -> Crosstalk:
    """Find each dye's colour among the bands of raw (C, H, W) planes. Leave clipped bands out.

    Most bands hold one dye, so their colours gather at the dyes' own. A dye without bands is taken
    to show in its own channel only, which does not harm the others.
    """
    spreads = _colour_spreads(planes, bands)
    strengths, axes = np.linalg.eigh(spreads)
    colours = axes[:, :, -1] * np.sign(axes[:, :, -1].sum(1, keepdims=True))
    impurity = strengths[:, -2] / np.maximum(strengths[:, -1], 1e-30)

    groups = _colour_groups(colours)
    typical = np.zeros((len(groups), len(planes)))
    for colour, members in zip(typical, groups, strict=True):
        # A neighbour of another dye tints a band. The purest have none, or one of the same dye.
        purest = members[np.argsort(impurity[members])[: max(FEWEST_BANDS, len(members) // 4)]]
        colour[:] = np.median(colours[purest], axis=0)
    dyes = _pure_dyes(typical, np.array([len(members) for members in groups]))

    matrix = np.eye(len(planes))
    own = max(
        permutations(range(len(planes)), len(dyes)),
        key=lambda order: sum(dye[k] for dye, k in zip(dyes, order, strict=True)),
    )
    seen = set()
    for dye, channel in zip(dyes, own, strict=True):
        trial = matrix.copy()
        trial[channel] = dye / max(dye[channel], 1e-6)
        if np.linalg.cond(trial) < WORST_CONDITION:
            matrix = trial
            seen.add(channel)
    return Crosstalk(matrix.round(4), tuple(k + 1 for k in range(len(planes)) if k not in seen))


def _colour_spreads(planes: NDArray[np.float32], bands: BandCentres) -> Floats:
    """(bands, C, C): how the channels rise and fall together along the lane through each band.

    That gives a band's colour without its background, which a crowded lane never shows.
    """
    bands = bands[:: len(bands.xy) // MOST_BANDS + 1]
    centre, size = bands.xy, bands.size
    y = (centre[:, 1:] + size[:, 1:] * np.linspace(-0.9, 0.9, 11)).round().astype(np.intp)
    x = (centre[:, :1] + size[:, :1] * np.linspace(-0.25, 0.25, 5)).round().astype(np.intp)
    y, x = y.clip(0, planes.shape[1] - 1), x.clip(0, planes.shape[2] - 1)
    profiles = planes[:, y[:, :, None], x[:, None, :]].mean(-1, dtype=np.float64)
    profiles -= profiles.mean(-1, keepdims=True)
    return np.asarray(np.einsum("anr,bnr->nab", profiles, profiles))


def _colour_groups(colours: Floats) -> list[Indices]:
    """The members of the largest groups of like unit vectors, the largest first."""
    cosines = colours @ colours.T
    alike = cosines > np.cos(SAME_COLOUR)
    company = alike.sum(1)
    groups: list[Indices] = []
    while len(groups) < colours.shape[1] + SPARE_GROUPS:
        if company.max(initial=0) < max(FEWEST_BANDS, LEAST_SHARE * len(colours)):
            break
        centre = company.argmax()
        groups.append(np.flatnonzero(alike[centre]))
        company[cosines[centre] > np.cos(2 * SAME_COLOUR)] = 0
    return groups


def _pure_dyes(colours: Floats, counts: Indices) -> Floats:
    """Those of the groups' colours that are dyes, not blends such as dust or co-migrating bands.

    Blends lie between the dyes, so the dyes are the well attested colours that span most volume.
    """
    for size in range(min(colours.shape), 0, -1):
        choices = np.array(list(combinations(range(len(colours)), size)))
        extents = np.linalg.svd(colours[choices], compute_uv=False)
        distinct = extents[:, -1] > BLEND
        if distinct.any():
            merit = extents.prod(1) * np.sqrt(counts[choices]).prod(1)
            return np.asarray(colours[choices[np.argmax(merit * distinct)]])
    return colours


def checked_crosstalk(values: ArrayLike, channels: int) -> Floats:
    """A user's matrix, given as rows or row after row, with each row scaled to a diagonal of 1."""
    matrix = np.asarray(values, np.float64)
    if matrix.size != channels**2:
        raise InputError(
            f"The image has {channels} channels, so crosstalk needs {channels**2} numbers, "
            f"not {matrix.size}: for each dye in turn, its response in every channel."
        )
    matrix = matrix.reshape(channels, channels)
    if not (matrix.diagonal() > 0).all():
        raise InputError(
            "In the crosstalk matrix, dye k must have a positive response in channel k."
        )
    matrix = matrix / matrix.diagonal()[:, None]
    if not np.linalg.cond(matrix) < WORST_CONDITION:
        raise InputError(
            "The crosstalk matrix cannot tell the dyes apart. Check it for a repeated row."
        )
    return matrix


def unmix(planes: NDArray[np.float32], crosstalk: Floats) -> NDArray[np.float32]:
    """(C, H, W) detector planes to (C, H, W) dye planes, each in the units of its own channel."""
    weights = np.linalg.inv(crosstalk).T.astype(np.float32)
    dyes = np.empty(planes.shape, np.float32)

    def fill(start: int, stop: int) -> None:
        np.einsum("dc,chw->dhw", weights, planes[:, start:stop], out=dyes[:, start:stop])

    in_chunks(fill, planes.shape[1])
    return dyes

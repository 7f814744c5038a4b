"""The smooth sideways displacement that all lanes of a tier share: tilt, fanning and bending."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from spotlane.arrays import Floats, Indices, Plane

FAINTEST_RIDGE = 0.3

DEGREES = np.arange(1, 6)
POWERS = np.array([(down, across) for down in DEGREES for across in (0, 1, 2, 3)])
"""The warp is a polynomial with these powers of the distances down and across the tier."""

LIKELY_SIZE = 0.04 * 0.6 ** (POWERS[:, 0] - 1) * np.array([1, 1, 0.3, 0.3])[POWERS[:, 1]]
"""The prior deviation of each term, as a share of the distance run: 0.04 is a tilt of 2 degrees."""

RIDGE_ERROR = 0.1
"""How far a ridge point may be off, in pitches; generous, as neighbouring points err together."""


@dataclass(frozen=True, eq=False)
class Ridges:
    """The crests of a centre map: in every row, the middle of each lane that shows there."""

    x: Floats
    y: Floats
    weight: Floats
    piece: Indices  # the same number for points that join up

    @classmethod
    def of(cls, centre: Plane) -> "Ridges":
        padded = np.pad(centre.astype(np.float64), ((0, 0), (1, 1)))
        left, here, right = padded[:, :-2], padded[:, 1:-1], padded[:, 2:]
        crest = (here > left) & (here >= right) & (here > FAINTEST_RIDGE)
        y, x = np.nonzero(crest)
        left, here, right = left[crest], here[crest], right[crest]
        shift = (right - left) / (2 * (2 * here - left - right))
        pieces = cv2.connectedComponents(crest.view(np.uint8))[1]
        return cls(x + shift, y.astype(np.float64), here**2, pieces[crest].astype(np.intp))

    def by_majority(self, lane: Indices) -> Indices:
        """Give each point the `lane` (-1 for none) that most points of its piece have."""
        votes = np.zeros((self.piece.max() + 1, lane.max() + 2))
        np.add.at(votes, (self.piece, lane + 1), self.weight)
        return np.asarray(votes.argmax(axis=1)[self.piece] - 1, np.intp)


@dataclass(frozen=True, eq=False)
class Warp:
    """Relates x to a lane's place: the x at which the lane crosses the tier's middle row."""

    middle: tuple[float, float]
    reach: tuple[float, float]  # from the middle to the farthest ridge point, in x and in y
    coefficients: Floats

    @property
    def slope(self) -> float:
        """Of the middle lane at the middle row: x over y."""
        return float(self.coefficients[0])

    def terms(self, x: Floats, y: Floats) -> Floats:
        """(n, terms) for n points."""
        across = self._across(x)[:, None] ** POWERS[:, 1]
        return np.asarray(self._down(y)[:, POWERS[:, 0] - 1] * across)

    def place(self, x: Floats, y: Floats) -> Floats:
        return x - self.terms(x, y) @ self.coefficients

    def x(self, places: Floats, rows: Floats) -> Floats:
        """(rows, places): where the lanes at `places` cross each row."""
        per_row = (self._down(rows) @ self.coefficients.reshape(len(DEGREES), -1)).T[:, :, None]
        x = places
        for _ in range(3):  # the displacement varies slowly, so this settles at once
            u = self._across(x)
            x = places + per_row[0] + u * (per_row[1] + u * (per_row[2] + u * per_row[3]))
        return x

    def _across(self, x: Floats) -> Floats:
        return np.clip((x - self.middle[0]) / self.reach[0], -1.2, 1.2)

    def _down(self, y: Floats) -> Floats:
        """(n, degrees) powers of the way down, which go straight on past the last ridges."""
        t = (y[:, None] - self.middle[1]) / self.reach[1]
        s = np.clip(t, -1, 1)
        return self.reach[1] * s ** (DEGREES - 1) * (s + DEGREES * (t - s))

    def refitted(self, ridges: Ridges, lane: Indices, pitch: float) -> "Warp":
        """The warp under which the points of each `lane` best keep one place; -1 is in none."""
        group, terms = lane + 1, self.terms(ridges.x, ridges.y)
        table = np.column_stack([terms, ridges.x])
        weight = given = ridges.weight * (lane >= 0) / (RIDGE_ERROR * pitch) ** 2
        for _ in range(3):
            sums = np.column_stack([np.bincount(group, weight * column) for column in table.T])
            centred = table - (sums / (np.bincount(group, weight)[:, None] + 1e-12))[group]
            moments = np.einsum("ni,nj->ij", centred * weight[:, None], centred)
            coefficients = np.linalg.solve(
                moments[:-1, :-1] + np.diag(LIKELY_SIZE**-2), moments[:-1, -1]
            )
            miss = centred[:, -1] - centred[:, :-1] @ coefficients
            weight = given / (1 + (miss / (RIDGE_ERROR * pitch)) ** 2)
        return replace(self, coefficients=coefficients)


def first_warp(ridges: Ridges, pitch: float) -> Warp:
    """The warp that the ridges' own slopes suggest, before it is known which share a lane.

    Short pieces tell little of their slope, so the tilt is then set to line the pieces up. That
    step may move no piece by more than half a pitch: it cannot join neighbouring lanes.
    """
    middle = (ridges.x.min() + ridges.x.max()) / 2, (ridges.y.min() + ridges.y.max()) / 2
    reach = max(np.ptp(ridges.x) / 2, 3 * pitch), max(np.ptp(ridges.y) / 2, pitch)
    warp = Warp(middle, reach, np.zeros(len(POWERS))).refitted(ridges, ridges.piece, pitch)

    places, down = warp.place(ridges.x, ridges.y), ridges.y - middle[1]
    tilts = np.linspace(-0.25, 0.25, 21) * pitch / reach[1]
    sharpness = np.array([_sharpness(places - tilt * down, ridges.weight, pitch) for tilt in tilts])
    best = tilts[np.argmax(sharpness * (1 - 0.02 * (tilts / LIKELY_SIZE[0]) ** 2))]
    return replace(warp, coefficients=warp.coefficients + best * (np.arange(len(POWERS)) == 0))


def _sharpness(places: Floats, weight: Floats, pitch: float) -> float:
    """How closely the points gather at a few places."""
    bins = np.rint((places - places.min()) * 40 / pitch).astype(np.intp)
    spread = np.convolve(np.bincount(bins, weight), np.hanning(17))
    return float((spread**2).sum())


def along(plane: Plane, x: Floats) -> Plane:
    """`plane` (rows, columns) sampled in each row at that row of `x` (rows, n); 0 outside."""
    y = np.indices(x.shape, np.float32)[0]
    return np.asarray(cv2.remap(plane, x.astype(np.float32), y, cv2.INTER_LINEAR), np.float32)

"""Lanes as Catmull-Rom splines, and the gel that they lie on: what band measuring starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spotlane.arrays import Floats, Mask
from spotlane.errors import InputError


def spline_basis(tie_rows: ArrayLike, rows: ArrayLike) -> Floats:
    """Weights (rows, ties) that turn the tie points' x into a Catmull-Rom spline's x at `rows`.

    The tangent at a tie point is parallel to the chord between its neighbours. The first and last
    segments are parabolas, so two tie points give a straight line. Rows outside the tie points take
    the value at the nearer end.
    """
    ties = np.asarray(tie_rows, np.float64)
    at = np.clip(np.asarray(rows, np.float64), ties[0], ties[-1])
    value = np.eye(len(ties))
    length = np.diff(ties)
    chord = np.diff(value, axis=0) / length[:, None]
    tangent = np.concatenate([chord[:1], chord])
    tangent[1:-1] = (value[2:] - value[:-2]) / (ties[2:] - ties[:-2])[:, None]
    tangent[0], tangent[-1] = 2 * chord[0] - tangent[1], 2 * chord[-1] - tangent[-2]

    i = np.clip(np.searchsorted(ties, at, side="right") - 1, 0, len(ties) - 2)
    t = ((at - ties[i]) / length[i])[:, None]
    rise = t * t * (3 - 2 * t)
    bow = length[i, None] * t * (1 - t) * ((1 - t) * tangent[i] - t * tangent[i + 1])
    basis: Floats = (1 - rise) * value[i] + rise * value[i + 1] + bow
    return basis


@dataclass(frozen=True, eq=False)
class Lane:
    """One loaded lane: its centre line, and its place on the gel.

    Attributes:
        tie_points: (k, 2) x and y in pixels, k >= 2, from the tier's top to its bottom.
        width: Width of the lane's bands in pixels, along an image row.
        tier: Which row of wells, gel or membrane it is on, from 1 in reading order.
        well: Position in the comb, from 1 at the tier's first loaded lane. Empty wells count.
        confidence: From 0 to 1: how sure it is that the lane is followed from end to end.
        clutter: The first and last y of each stretch that shows a well, rim, label or dirt.
    """

    tie_points: Floats
    width: float
    tier: int = 1
    well: int = 1
    confidence: float = 1.0
    clutter: Sequence[Sequence[float]] = ()

    def __post_init__(self) -> None:
        points = np.array(self.tie_points, np.float64)
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2:
            raise InputError("A lane needs at least two tie points, each an x and a y.")
        if not np.isfinite(points).all() or (np.diff(points[:, 1]) <= 0).any():
            raise InputError("A lane's tie points must be finite and run from top to bottom.")
        if not 0 < self.width < np.inf:
            raise InputError("A lane's width must be a positive number of pixels.")
        points.flags.writeable = False
        object.__setattr__(self, "tie_points", points)

    @property
    def top(self) -> float:
        """The y at which the lane starts."""
        return float(self.tie_points[0, 1])

    @property
    def bottom(self) -> float:
        """The y at which the lane ends."""
        return float(self.tie_points[-1, 1])

    @property
    def middle(self) -> float:
        """The x halfway down the lane."""
        return float(self.x_at((self.top + self.bottom) / 2)[0])

    def is_level_with(self, other: "Lane") -> bool:
        """Whether the two lanes share at least half of the shorter one's rows."""
        rows = min(self.bottom, other.bottom) - max(self.top, other.top)
        return 2 * rows >= min(self.bottom - self.top, other.bottom - other.top)

    def is_cluttered(self, rows: Floats) -> Mask:
        """Which of `rows` (n,) lie in the lane's `clutter`."""
        first, last = np.reshape(self.clutter, (-1, 2, 1)).swapaxes(0, 1)
        return np.asarray(((first <= rows) & (rows <= last)).any(axis=0))

    def x_at(self, rows: ArrayLike) -> Floats:
        """The centre line's x at each of `rows` (n,); NaN above the top and below the bottom."""
        y = np.atleast_1d(np.asarray(rows, np.float64))
        x = spline_basis(self.tie_points[:, 1], y) @ self.tie_points[:, 0]
        return np.where((y >= self.top) & (y <= self.bottom), x, np.nan)

    def geometry(self) -> dict[str, Any]:
        """The lane as plain values for JSON; `Lane(**values)` makes it again, to 0.01 px."""
        return {
            "tie_points": self.tie_points.round(2).tolist(),
            "width": round(float(self.width), 2),
            "tier": int(self.tier),
            "well": int(self.well),
            "confidence": round(float(self.confidence), 3),
            "clutter": np.round(self.clutter, 2).tolist(),
        }


def lane_order(lane: Lane) -> tuple[int, float]:
    """Lanes go left to right, tier by tier."""
    return lane.tier, lane.middle


def in_reading_order(lanes: Sequence[Lane]) -> list[Lane]:
    """The same lanes with their tiers numbered from 1: downward, and to the right where level."""
    one_of_each = {lane.tier: lane for lane in lanes}.values()
    rows: list[list[Lane]] = []
    for lane in sorted(one_of_each, key=lambda lane: lane.top):
        if not rows or not lane.is_level_with(rows[-1][0]):
            rows.append([])
        rows[-1].append(lane)
    order = [lane.tier for row in rows for lane in sorted(row, key=lambda lane: lane.middle)]
    return [replace(lane, tier=order.index(lane.tier) + 1) for lane in lanes]


def lane_tracks(lanes: Sequence[Lane], height: int) -> Floats:
    """(lanes, height): each lane's x at every image row, NaN outside its tier."""
    rows = np.arange(height)
    tracks = np.empty((len(lanes), height))
    bases: dict[bytes, Floats] = {}  # the lanes of a tier share their tie rows
    for track, lane in zip(tracks, lanes, strict=True):
        x, y = lane.tie_points.T
        if y.tobytes() not in bases:
            bases[y.tobytes()] = spline_basis(y, rows)
        track[:] = np.einsum("rk,k->r", bases[y.tobytes()], x)
        track[(rows < lane.top) | (rows > lane.bottom)] = np.nan
    return tracks


@dataclass(frozen=True, eq=False)
class Gel:
    """An image made ready for measuring, and its lanes once they are found.

    Attributes:
        signal: (C, H, W) in image coordinates and the file's units. Bands are positive and dyes are
            unmixed. The background is still there: it is measured along each lane.
        channels: A name for each plane of `signal`.
        saturated: (H, W), True where the detector clipped; None if it did nowhere.
        lanes: Left to right, tier by tier. Empty until they are found or drawn.
        warnings: What the user should know about the preparation and the lanes.
        dark: Whether the bands were dark on a light ground.
        crosstalk: (dyes, detector channels), each dye's response with its strongest scaled to 1;
            None unless this is a scan of several dyes.
    """

    signal: NDArray[np.float32]
    channels: tuple[str, ...]
    saturated: Mask | None = None
    lanes: tuple[Lane, ...] = ()
    warnings: tuple[str, ...] = ()
    dark: bool = False
    crosstalk: Floats | None = None

    @property
    def tracks(self) -> Floats:
        """(lanes, H): each lane's x at every image row, NaN outside its tier."""
        return lane_tracks(self.lanes, self.signal.shape[1])

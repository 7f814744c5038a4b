"""A cropped, turned or reduced copy of a gel picture that knows its place in the original."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Plane
from spotlane.errors import InputError
from spotlane.gel.bench.network import SIDE_MULTIPLE
from spotlane.gel.settings import GelSettings

MOST_PIXELS = 2_500_000
"""Kept of a large picture: enough for a hundred lanes at the network's working scale."""

SMALLEST_SIDE = 2 * SIDE_MULTIPLE
TALLEST = 640
"""The fewest and the most rows that the network is shown, near those of its training scenes."""


@dataclass(frozen=True, eq=False)
class Window:
    """`grey` (H, W), and the 3 x 3 matrix that takes its (x, y, 1) to the image's."""

    grey: Plane
    to_image: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def on(cls, signal: NDArray[np.float32], settings: GelSettings) -> "Window":
        """The part of `signal` (C, H, W) in which lanes are sought, as one plane from 0 to 1.

        Each channel has the same say, so that a lane shows whichever channel holds it.
        """
        height, width = signal.shape[1:]
        left, top, right, bottom = settings.crop or (0, 0, width, height)
        part = signal[:, top:bottom, left:right]
        if settings.crop and min(part.shape[1:]) < 8:
            raise InputError(
                f"The crop leaves almost nothing of the {width} x {height} image. "
                "Give it as left, top, right, bottom, in pixels."
            )
        corner = np.array([[1.0, 0, left], [0, 1, top], [0, 0, 1]])
        shrink = min(np.sqrt(MOST_PIXELS / part[0].size), 1)
        rows, columns = (max(round(side * shrink), 1) for side in part.shape[1:])
        planes = [cls(plane, corner).resized(rows, columns) for plane in part]
        grey = np.mean([_from_0_to_1(plane.grey) for plane in planes], axis=0)
        return cls(grey, planes[0].to_image).turned(slight_rotation(settings))

    def resized(self, height: int, width: int) -> "Window":
        grey = self.grey
        for size in ((width, grey.shape[0]), (width, height)):  # one axis may grow as one shrinks
            if size != grey.shape[::-1]:
                shrinks = size[0] * size[1] < grey.size
                method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
                grey = np.asarray(cv2.resize(grey, size, interpolation=method), np.float32)
        x, y = self.grey.shape[1] / width, self.grey.shape[0] / height
        step = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Window(grey, self.to_image @ step)

    def fitted(self, width: float, area: float) -> "Window":
        """Resized for the network to about `width`, and squeezed if taller than `area` allows.

        Lanes are long, so they lose little by being squeezed.
        """
        height = min(width * self.grey.shape[0] / self.grey.shape[1], area / width, TALLEST)
        sides = (SIDE_MULTIPLE * round(side / SIDE_MULTIPLE) for side in (height, width))
        return self.resized(*(max(side, SMALLEST_SIDE) for side in sides))

    def turned(self, degrees: float) -> "Window":
        """Turned clockwise about its middle, in a frame that keeps the corners."""
        if not degrees:
            return self
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        back = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        old = np.array(self.grey.shape[::-1])
        new = np.ceil(abs(back[:2, :2]) @ old).astype(int)
        back[:2, 2] = (old - 1) / 2 - back[:2, :2] @ (new - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        grey = cv2.warpAffine(self.grey, back[:2], tuple(new), None, flags, cv2.BORDER_REPLICATE)
        return Window(np.asarray(grey, np.float32), self.to_image @ back)

    def inverted(self) -> "Window":
        return Window(1 - self.grey, self.to_image)

    @property
    def map_step(self) -> float:
        """The image pixels in one step along a row of the network's maps."""
        return 2 * float(np.hypot(*self.to_image[:2, 0]))

    def from_map(self, xy: Floats) -> Floats:
        """Image coordinates of (..., 2) points on the network's half-size maps of this window."""
        return (2 * xy + 0.5) @ self.to_image[:2, :2].T + self.to_image[:2, 2]


def quarter_turns(settings: GelSettings) -> int:
    """The clockwise quarter turns in the user's rotation."""
    return round(settings.rotation / 90)


def slight_rotation(settings: GelSettings) -> float:
    """What is left of the user's rotation after its quarter turns, in degrees."""
    return settings.rotation - 90 * quarter_turns(settings)


def _from_0_to_1(plane: Plane) -> Plane:
    return np.asarray((plane - plane.min()) / (np.ptp(plane) or 1), np.float32)

"""What every image decoder hands back: planes of pixels, and what the file says about them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spotlane.limits import MAX_PIXELS, check_limit

MICRONS_PER_INCH = 25400.0
# Programs write a screen's resolution where they know none; no scanner is set as low as this.
LOWEST_SCAN_DPI = 200


@dataclass(frozen=True)
class Planes:
    """A decoded file, before channels are chosen and transparent pixels filled."""

    pixels: NDArray[Any]  # (C, H, W)
    names: tuple[str, ...] = ()
    colour: bool = False
    opaque: NDArray[np.bool_] | None = None
    pixel_size: float | None = None
    origin: tuple[float, float] = (0.0, 0.0)
    lossy: bool = False
    warnings: tuple[str, ...] = ()

    def upright(self, orientation: int) -> Self:
        """Turn the planes as a viewer would, by the EXIF or TIFF orientation (1 to 8)."""
        if orientation not in range(2, 9):
            return self
        opaque = None if self.opaque is None else _orient(self.opaque, orientation)
        return replace(self, pixels=_orient(self.pixels, orientation), opaque=opaque)


def _orient(array: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation >= 5:
        array = array.swapaxes(-1, -2)
    across = -1 if orientation in (2, 3, 6, 7) else 1
    down = -1 if orientation in (3, 4, 7, 8) else 1
    return array[..., ::down, ::across]


def picture_planes(samples: NDArray[Any]) -> Planes:
    """Split (S, H, W) samples of grey or RGB, with or without a last alpha, into planes."""
    if len(samples) in (2, 4):
        return Planes(samples[:-1], colour=len(samples) == 4, opaque=samples[-1] > 0)
    return Planes(samples, colour=len(samples) == 3)


def pixel_size_at(dpi: float) -> float | None:
    """The pixel size in um for a resolution in dots per inch, unless that is a screen default."""
    return MICRONS_PER_INCH / dpi if dpi >= LOWEST_SCAN_DPI else None


def check_pixel_count(count: int, name: object) -> None:
    """Refuse an image from its header, before any pixel is decoded."""
    check_limit(count, MAX_PIXELS, f"pixels in {name}", "Crop the image or scan it more coarsely.")

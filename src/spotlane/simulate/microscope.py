"""A microscope's picture of beads: their shading, the dirt around them, the lens and the camera."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from spotlane.arrays import Floats, Plane

# Dirt is drawn on a finer raster, so that a grain smaller than a pixel still has a shape.
_DIRT_ZOOM = 3
_BEADS_PER_PASS = 2000


@dataclass(frozen=True)
class Microscope:
    """How beads are imaged. Levels are in the camera's counts, lengths in pixels.

    Attributes:
        look: "bright" as in fluorescence or dark field, "dark" for opaque beads in bright field,
            "ring" for clear ones, which show a dark rim.
        dome: 0 shades a bead evenly; 1 follows the thickness of a sphere.
        rim: The width of a ring's rim, as a share of the radius.
        focus: How bright a ring's middle is, as a multiple of the darkness of its rim.
        stretch: The ratio of a bead's long axis to its short one.
        blur: The lens's Gaussian sigma in the middle of the field.
        defocus: The sigma that is added toward the corners.
        halo: The share of the light that is scattered widely.
        background: The level of the bare chip.
        mottle: The slow variation of the background, as a share of it.
        vignette: The share of the light that is lost in the corners.
        dust: Specks per million pixels.
        fibres: Fibres and scratches per million pixels.
        dirt_size: A typical speck's radius, as a share of a bead's.
        dirt_level: A typical speck's brightness, as a share of a typical bead's.
        gain: Counts per photon, which sets the shot noise.
        read_noise: The camera's own noise.
        ramp: The opacity of a black-to-white ramp over the picture, as in Ghosh's figure 6.
        salt: The share of pixels set to the beads' mean level, as in Ghosh's figure 4.
        hot_pixels: The share of pixels that read high, each by its own amount.
        bits: The camera's depth, from 8 to 16.
    """

    look: Literal["bright", "dark", "ring"] = "bright"
    dome: float = 0.4
    rim: float = 0.35
    focus: float = 0.5
    stretch: float = 1.0
    blur: float = 0.8
    defocus: float = 0.5
    halo: float = 0.03
    background: float = 30.0
    mottle: float = 0.1
    vignette: float = 0.25
    dust: float = 50.0
    fibres: float = 2.0
    dirt_size: float = 0.5
    dirt_level: float = 1.0
    gain: float = 0.25
    read_noise: float = 2.0
    ramp: float = 0.0
    salt: float = 0.0
    hot_pixels: float = 0.0
    bits: int = 8

    def photograph(
        self,
        rng: np.random.Generator,
        shape: tuple[int, int],
        xy: Floats,
        radius: Floats,
        level: Floats,
    ) -> NDArray[Any]:
        """An (H, W) integer picture of beads at `xy` (n, 2), each of mean contrast `level` (n,)."""
        lit = level > 0
        usual_radius = float(np.median(radius)) if len(radius) else 5.0
        usual_level = float(np.median(level[lit])) if lit.any() else self.background
        matter = self._beads(rng, shape, xy[lit], radius[lit], level[lit])
        matter += usual_level * self.dirt_level * self._dirt(rng, shape, usual_radius)

        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in shape)
        off_axis = (x**2 + y[:, None] ** 2) / 2
        sharp, soft, scattered = (
            cv2.GaussianBlur(matter, (0, 0), sigma)
            for sigma in (self.blur, self.blur + self.defocus, 2 * usual_radius)
        )
        seen = sharp + off_axis * (soft - sharp) + self.halo * scattered
        sign = 1 if self.look == "bright" else -1
        bumps = cv2.resize(rng.normal(size=(5, 5)), shape[::-1], interpolation=cv2.INTER_CUBIC)
        light = self.background * np.exp(self.mottle * bumps.astype(np.float32)) + sign * seen
        light = np.maximum(light, 0) * (1 - self.vignette * off_axis)
        return self._record(rng, light, self.background + sign * usual_level)

    def _beads(
        self,
        rng: np.random.Generator,
        shape: tuple[int, int],
        xy: Floats,
        radius: Floats,
        level: Floats,
    ) -> Plane:
        plane = np.zeros(shape, np.float32)
        reach = int(radius.max(initial=0) * self.stretch) + 2
        steps = np.arange(-reach, reach + 1)
        long_axis = np.exp(1j * rng.uniform(0, np.pi))
        for start in range(0, len(xy), _BEADS_PER_PASS):
            part = np.s_[start : start + _BEADS_PER_PASS, None, None]
            x, y, r = xy[:, 0][part], xy[:, 1][part], radius[part]
            column, row = np.broadcast_arrays(
                np.rint(x).astype(int) + steps, np.rint(y).astype(int) + steps[:, None]
            )
            offset = (column - x + 1j * (row - y)) * long_axis
            distance = np.hypot(offset.real / self.stretch**0.5, offset.imag * self.stretch**0.5)
            value = level[part] * self._shade(distance, r)
            inside = (column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0])
            np.add.at(plane, (row[inside], column[inside]), value[inside].astype(np.float32))
        return plane

    def _shade(self, distance: Floats, radius: Floats) -> Floats:
        covered = np.clip(radius - distance + 0.5, 0, 1)
        if self.look == "ring":
            clear = (1 - self.rim) * radius
            middle = np.clip(clear - distance + 0.5, 0, 1)
            return covered - middle * (1 + self.focus * np.exp(-((distance / clear) ** 2)))
        # A sphere's mean thickness is 2/3 of its greatest. Pixels on its edge still hold some.
        thickness = 1.5 * np.sqrt(np.maximum(1 - (distance / (radius + 0.25)) ** 2, 0))
        shade = covered * (1 + self.dome * (thickness - 1))
        return np.asarray(shade * np.pi * radius**2 / shade.sum((1, 2), keepdims=True))

    def _dirt(self, rng: np.random.Generator, shape: tuple[int, int], radius: float) -> Plane:
        """Flakes, grains and fibres, of brightness about 1."""
        fine = np.zeros((shape[0] * _DIRT_ZOOM, shape[1] * _DIRT_ZOOM), np.uint8)
        size = self.dirt_size * radius * _DIRT_ZOOM
        megapixels, unit = shape[0] * shape[1] / 1e6, 40

        def draw(points: NDArray[np.complex128], width: int) -> None:
            place = complex(*rng.uniform(0, fine.shape[::-1]))
            points = points * np.exp(2j * np.pi * rng.random()) + place
            path = [np.rint(np.c_[points.real, points.imag]).astype(np.int32)]
            shade = unit * rng.lognormal(0, 0.75)
            if width:
                cv2.polylines(fine, path, False, shade, width)
            else:
                cv2.fillPoly(fine, path, shade)
                cv2.polylines(fine, path, True, shade, int(rng.integers(1, _DIRT_ZOOM + 1)))

        for _ in range(rng.poisson(self.dust * megapixels)):
            corners = rng.integers(3, 8)
            angle = rng.uniform(0, 2 * np.pi, corners)
            if rng.random() < 0.6:  # a compact grain; the others are crumpled flakes
                angle.sort()
            outline = size * rng.lognormal(0, 0.45) * rng.uniform(0.4, 1.8, corners)
            draw(outline * np.exp(1j * angle), 0)
        for _ in range(rng.poisson(self.fibres * megapixels)):
            along = np.linspace(0, 1, 24)
            heading = np.polyval(rng.normal(0, 1.5, 3), along)
            path = np.cumsum(np.exp(1j * heading)) * radius * _DIRT_ZOOM * rng.uniform(0.3, 2)
            draw(path, max(1, round(size * rng.uniform(0.3, 1.2))))
        coarse = cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA)
        return coarse.astype(np.float32) / np.float32(unit)

    def _record(self, rng: np.random.Generator, light: Plane, bead_level: float) -> NDArray[Any]:
        ceiling = 2**self.bits - 1
        counts = self.gain * rng.poisson(light / self.gain)
        counts += self.read_noise * rng.standard_normal(light.shape)
        counts += self.ramp * (np.linspace(0, ceiling, light.shape[1]) - counts)
        if self.salt or self.hot_pixels:
            lot = rng.random(light.shape)
            counts[lot < self.salt] = bead_level
            hot = lot > 1 - self.hot_pixels
            counts[hot] += rng.uniform(0, ceiling, hot.sum())
        return np.asarray(np.clip(np.rint(counts), 0, ceiling), "u1" if self.bits == 8 else "u2")

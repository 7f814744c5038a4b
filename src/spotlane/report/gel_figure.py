"""An annotated picture of a gel, for a lab book or a slide."""

from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from spotlane.arrays import Floats
from spotlane.gel.flags import Flag
from spotlane.gel.result import GelResult
from spotlane.report.gel import gel_picture, size_text, track_lines
from spotlane.report.page import Picture

# The picture's longer side in pixels, and the room that a lane needs for its number.
SIDE, LANE_ROOM, WIDEST = 1200, 21, 4000
LEFT, TOP, BOTTOM, FONT_SIZE = 56, 24, 28, 13
# Colours that stay apart on black and on white, and for colour-blind readers.
TRACK, BAND, FLAGGED, INK = (86, 180, 233), (0, 190, 130), (240, 140, 0), (30, 30, 30)
DYES = np.array([[0.1, 0.4, 1], [0, 1, 0.2], [1, 0.9, 0], [1, 0.1, 0.1], [1, 0.5, 0], [0.8, 0, 1]])
TWO_COLOURS = np.array([[1, 0, 0], [0, 1, 0]])
# OpenCV draws at a sixteenth of a pixel.
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class _View:
    """The part of the image that is shown, as (x, y) of its corner, and its magnification."""

    corner: NDArray[np.int64]
    size: NDArray[np.int64]
    zoom: Floats

    def place(self, xy: Floats) -> Floats:
        """Image positions as positions in the figure."""
        return np.asarray((xy - self.corner + 0.5) * self.zoom - 0.5 + (LEFT, TOP))


def figure_png(result: GelResult) -> bytes:
    """The lanes' part of the image with tracks, lane numbers, outlines and the ladder, as PNG."""
    view, tracks = _view(result), track_lines(result)
    shown = _render(gel_picture(result), view)
    canvas = cv2.copyMakeBorder(shown, TOP, BOTTOM, LEFT, 8, cv2.BORDER_CONSTANT, value=(255,) * 3)
    ok = (result.bands["flag"] == Flag.OK.value).to_numpy()
    # A scan's bands are so small that lines at full strength would hide their dyes.
    opacity = 1.0 if result.gel.crosstalk is None else 0.35
    for shapes, colour, closed, alpha in (
        (tracks, TRACK, False, opacity / 2),
        (result.outlines[ok], BAND, True, opacity),
        (result.outlines[~ok], FLAGGED, True, 1.0),
    ):
        points = [np.rint(view.place(xy) * 2**SUBPIXEL_BITS).astype(np.int32) for xy in shapes]
        drawn = cv2.polylines(canvas.copy(), points, closed, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
        canvas = cv2.addWeighted(canvas, 1 - alpha, drawn, alpha, 0)

    figure = Image.fromarray(canvas)
    pen = ImageDraw.Draw(figure)
    pen.font = ImageFont.load_default(FONT_SIZE)
    for number, (lane, track) in enumerate(zip(result.gel.lanes, tracks, strict=True), 1):
        x, y = view.place(track[0])
        at = x, TOP - 6 if lane.tier == 1 else y
        pen.text(at, str(number), INK, anchor="ms", stroke_width=2, stroke_fill="white")
    _mark_sizes(pen, result, view)
    _legend(pen, figure.height - BOTTOM / 2)
    # OpenCV's encoder takes a third of the time of Pillow's fastest.
    return cv2.imencode(".png", cv2.cvtColor(np.asarray(figure), cv2.COLOR_RGB2BGR))[1].tobytes()


def _view(result: GelResult) -> _View:
    """The lanes with a lane's width round them. A tall scan is squeezed so that its lanes show."""
    low, high = np.zeros(2), np.array(result.image.shape[::-1], np.float64)
    width = high[0]
    if result.gel.lanes:
        points, width = np.concatenate(track_lines(result)), result.lanes["width"].to_numpy().mean()
        low, high = np.maximum(points.min(0) - width, low), np.minimum(points.max(0) + width, high)
    corner = np.floor(low).astype(np.int64)
    size = np.maximum(np.ceil(high).astype(np.int64) - corner, 1)
    zoom = np.full(2, SIDE / size.max())
    zoom[0] = min(max(zoom[0], LANE_ROOM / (1.3 * width)), WIDEST / size[0])
    return _View(corner, size, np.maximum(np.rint(zoom * size), 1) / size)


def _render(picture: Picture, view: _View) -> NDArray[np.uint8]:
    """(h, w, 3): the view with its contrast stretched, one channel in grey and more in colours."""
    (x, y), (width, height) = view.corner, view.size
    size = np.rint(view.size * view.zoom).astype(int).tolist()
    method = cv2.INTER_AREA if view.zoom.min() < 1 else cv2.INTER_LINEAR
    part = picture.pixels[:, y : y + height, x : x + width]
    planes = np.stack(
        [cv2.resize(plane.astype(np.float32), size, interpolation=method) for plane in part]
    )
    overlaid = len(planes) > 1 and not picture.colour
    if overlaid and picture.polarity == "dark":
        planes = -planes
    axes = None if picture.colour else (1, 2)
    black = 85 if overlaid else 0.2  # the backgrounds of several channels would add up to a fog
    limits = np.percentile(planes[:, ::3, ::3], [black, 99.9], axis=axes, keepdims=True)
    low, high = limits.astype(np.float32)
    stretched = (planes - low) / np.maximum(high - low, np.float32(1e-20))
    light = np.clip(stretched, 0, 1) ** picture.gamma
    colours = np.eye(3) if picture.colour else np.ones((1, 3))
    if overlaid:
        colours = TWO_COLOURS if len(planes) == 2 else np.resize(DYES, (len(planes), 3))
    mixed = np.einsum("chw,ck->hwk", light, (255 * colours).astype(np.float32), order="C")
    return np.asarray(np.minimum(mixed, 255), np.uint8)


def _mark_sizes(pen: ImageDraw.ImageDraw, result: GelResult, view: _View) -> None:
    """In the left margin, the rungs of the ladders beside it, as far as there is room."""
    if result.sizing.ladder is None or not result.sizing.standards:
        return
    marked = pl.col("lane").is_in(marked_ladders(result))
    rungs = result.bands.filter(marked, pl.col("rung").is_not_null()).sort("y")
    pen.text((LEFT - 8, TOP - 6), result.sizing.ladder.unit, INK, anchor="rs")
    free = 0.0
    for (_, y), size in zip(
        view.place(rungs.select("x", "y").to_numpy()), rungs["rung"], strict=True
    ):
        pen.line([(LEFT - 5, y), (LEFT - 1, y)], INK)
        if y >= free:
            pen.text((LEFT - 8, y), size_text(size), INK, anchor="rm")
            free = y + FONT_SIZE - 1


def marked_ladders(result: GelResult) -> list[int]:
    """Each tier's first ladder lane, unless another gel lies between it and the left margin."""
    lanes = result.gel.lanes
    first = result.lanes.filter("ladder").unique("tier", keep="first", maintain_order=True)
    return [
        number
        for number, tier in first.select("lane", "tier").rows()
        if not any(one.tier < tier and one.is_level_with(lanes[number - 1]) for one in lanes)
    ]


def _legend(pen: ImageDraw.ImageDraw, y: float) -> None:
    x = LEFT
    for text, colour in (("Lane", TRACK), ("Band", BAND), ("Flagged band", FLAGGED)):
        pen.line([(x, y), (x + 16, y)], colour, 3)
        pen.text((x + 22, y), text, INK, anchor="lm")
        x += 40 + round(pen.textlength(text))

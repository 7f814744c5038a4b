"""A page as the browser reads it: a JSON outline followed by its arrays in binary.

The browser views the arrays in place, so that 50,000 rows cost it no parsing. The layout is the
outline's length (32 bits, little-endian), the outline in UTF-8, and the arrays, each padded to a
multiple of 8 bytes. `static/unpack.js` is the reader.
"""

import json
import math
import struct
from collections.abc import Iterable, Mapping
from functools import singledispatch
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from . import page as model
from .tiles import Pyramid, finest_level, tile_files

ALIGNMENT = 8
# A figure is never shown wider than a screen.
PHOTO_SAMPLES = 6_000_000
HISTOGRAM_BINS = (8, 60)

Outline = dict[str, Any]


def pack(outline: Mapping[str, Any]) -> bytes:
    """Write an outline of JSON values and NumPy arrays. Equal arrays are stored once."""
    offsets: dict[bytes, int] = {}
    size = 0

    def store(array: NDArray[Any]) -> Outline:
        nonlocal size
        content = _padded(array.tobytes(), b"\0")
        if content not in offsets:
            offsets[content] = size
            size += len(content)
        return {"$array": [array.dtype.name, offsets[content], array.size]}

    text = json.dumps(outline, default=store, separators=(",", ":"), allow_nan=False).encode()
    return b"".join([_padded(struct.pack("<I", len(text)) + text, b" "), *offsets])


def _padded(content: bytes, filler: bytes) -> bytes:
    return content + filler * (-len(content) % ALIGNMENT)


def describe_page(page: model.Page) -> Outline:
    """All of a page but its image and its figures."""
    return {
        "title": page.title,
        "summary": list(page.summary),
        "warnings": list(page.warnings),
        "flags": list(page.flags.items()),
        "quiet_flags": list(page.quiet_flags),
        "tables": [_describe_table(table) for table in page.tables],
        "layers": describe_all(page.layers),
    }


def describe_all(parts: Iterable[model.Layer | model.Figure]) -> list[Outline]:
    """Layers or figures, each with its `kind`."""
    return [_describe(part) for part in parts]


def _describe_table(table: model.Table) -> Outline:
    # Quoting turns a colon into %3A, and the leading "./" rules out "//host": a link stays a path.
    links = {
        column: [path and "./" + quote(path) for path in paths]
        for column, paths in table.links.items()
    }
    return {
        "name": table.name,
        "length": table.rows.height,
        "brief": list(table.brief),
        "columns": [
            {"name": column.name, "links": links.get(column.name), **_describe_column(column)}
            for column in table.rows
        ],
    }


def _describe_column(column: pl.Series) -> Outline:
    """Numbers as `values`, NaN where null; anything else as `values` that index `texts`."""
    if column.dtype.is_numeric():
        whole = column.dtype.is_integer()
        values = column.cast(pl.Float64).to_numpy()
        # Single precision holds the digits that are shown, and whole numbers up to 2**24.
        exact = whole and bool((np.abs(values) > 2**24).any())
        return {"values": values if exact else _floats(values), "whole": whole}
    text = column.cast(pl.String).fill_null("")
    distinct = text.unique(maintain_order=True)
    codes = text.cast(pl.Enum(distinct)).to_physical()
    return {"values": codes.to_numpy(), "texts": distinct.to_list()}


def _floats(values: ArrayLike) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


def _indices(rows: ArrayLike | None) -> NDArray[np.int32] | None:
    return None if rows is None else np.asarray(rows, np.int32)


def _marks(marks: Mapping[str, float]) -> list[tuple[str, float]]:
    return [(label, float(place)) for label, place in marks.items() if math.isfinite(place)]


def _outline(kind: str, part: object, **converted: Any) -> Outline:
    return {**vars(part), "kind": kind, **converted}


@singledispatch
def _describe(part: object) -> Outline:
    raise TypeError(f"A report cannot show a {type(part).__name__}.")


@_describe.register
def _circles(layer: model.Circles) -> Outline:
    xy = _floats(layer.xy).reshape(-1, 2)
    radius = np.broadcast_to(_floats(layer.radius), len(xy))
    return _outline("circles", layer, xy=xy, radius=radius, rows=_indices(layer.rows))


@_describe.register
def _lines(layer: model.Lines) -> Outline:
    shapes = [_floats(points).reshape(-1, 2) for points in layer.points]
    return _outline(
        "lines",
        layer,
        points=np.concatenate([np.empty((0, 2), np.float32), *shapes]),
        starts=_indices(np.cumsum([0, *map(len, shapes)])),
        rows=_indices(layer.rows),
    )


@_describe.register
def _labels(layer: model.Labels) -> Outline:
    text = [str(label) for label in layer.text]
    return _outline("labels", layer, xy=_floats(layer.xy), text=text, rows=_indices(layer.rows))


@_describe.register
def _series(series: model.Series) -> Outline:
    return _outline(
        "series",
        series,
        x=_floats(series.x),
        y=_floats(series.y),
        error=None if series.error is None else _floats(series.error),
        rows=_indices(series.rows),
    )


@_describe.register
def _chart(chart: model.Chart) -> Outline:
    return _outline(
        "chart",
        chart,
        series=[_series(series) for series in chart.series],
        x_marks=_marks(chart.x_marks),
        y_marks=_marks(chart.y_marks),
    )


@_describe.register
def _histogram(figure: model.Histogram) -> Outline:
    values = _floats(figure.values).astype(np.float64)
    values = values[np.isfinite(values)]
    bins = int(np.clip(math.sqrt(values.size), *HISTOGRAM_BINS))
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    margin = 0 if low < high else abs(low) / 2 or 1
    counts, edges = np.histogram(values, bins, (low - margin, high + margin))
    bars = model.Series((edges[:-1] + edges[1:]) / 2, counts, style="bars")
    return _chart(
        model.Chart(
            title=figure.title,
            caption=figure.caption,
            wide=figure.wide,
            series=[bars] if values.size else [],
            x_label=figure.x_label,
            y_label="count",
        )
    )


@_describe.register
def _heat_map(figure: model.HeatMap) -> Outline:
    values = _floats(figure.values)
    return _outline("heatmap", figure, values=values, shape=values.shape)


@_describe.register
def _photo(figure: model.Photo) -> Outline:
    picture = describe_picture(figure.picture, PHOTO_SAMPLES)
    return _outline("photo", figure, picture=picture, x_marks=_marks(figure.x_marks))


@_describe.register
def _gallery(figure: model.Gallery) -> Outline:
    return _outline(
        "gallery",
        figure,
        xy=_floats(figure.xy),
        size=float(figure.size),
        labels=[str(label) for label in figure.labels],
        rows=_indices(figure.rows),
    )


@_describe.register
def _chart_list(figure: model.ChartList) -> Outline:
    return _outline("charts", figure, charts=describe_all(figure.charts))


def describe_picture(picture: model.Picture, samples: int) -> Outline:
    """A picture with its tiles inside, halved until it holds at most that many samples."""
    pyramid = Pyramid(picture, finest_level(picture, samples))
    return {**pyramid.describe(), "tiles": tile_files(pyramid)}

"""What a report shows, as plain data: an image, shapes drawn on it, tables and figures.

Each assay builds a `Page` from its result. `render_html` writes it as one file, and
`spotlane review` shows the same page with editing added. Every string is shown as text, never as
markup. Positions are image pixels, with (0, 0) at the centre of the top-left one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import ArrayLike, NDArray

Polarity = Literal["bright", "dark"]


@dataclass(frozen=True)
class Picture:
    """Pixels to look at; the viewer chooses their contrast.

    Attributes:
        pixels: (C, H, W) in any real type, as measured.
        channels: A name for each channel. Wavelengths, such as "635", get their usual colours.
        polarity: Whether the objects are brighter or darker than their background.
        colour: The channels are the red, green and blue of one photograph.
        gamma: Below 1, faint objects show beside strong ones; 0.5 suits a fluorescence scan.
    """

    pixels: NDArray[Any]
    channels: Sequence[str] = ()
    polarity: Polarity = "bright"
    colour: bool = False
    gamma: float = 1.0


@dataclass(frozen=True)
class Table:
    """Rows to sort and search. A column named `flag` colours them and marks the doubtful ones.

    Attributes:
        name: Its tab's title, by which layers and figures refer to it.
        rows: Columns of numbers, booleans or text.
        brief: The most telling columns, which are listed first and shown on hover.
        links: For a column whose cells are links, each row's path relative to the report, with
            forward slashes and no quoting, or None where the row has no link.
    """

    name: str
    rows: pl.DataFrame
    brief: Sequence[str] = ()
    links: Mapping[str, Sequence[str | None]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Shapes over the image that are switched on and off together. NaN positions are skipped.

    Attributes:
        name: Its name in the list of layers.
        table: The table whose rows the shapes stand for; hovering over one shows its row.
        rows: Each shape's row in that table, from 0; by default shape k is row k.
        colour_by: The column of that table that colours the shapes: `flag` or any category.
            Without such a column the layer has one colour.
        visible: Whether it is on when the page opens.
    """

    name: str
    table: str | None = None
    rows: ArrayLike | None = None
    colour_by: str | None = "flag"
    visible: bool = True


@dataclass(frozen=True, kw_only=True)
class Circles(Layer):
    """Spots or beads: (n, 2) centres, and one radius for all or (n,) radii."""

    xy: ArrayLike
    radius: ArrayLike


@dataclass(frozen=True, kw_only=True)
class Lines(Layer):
    """Tracks or arrows, or if `closed`, the boxes and outlines of bands and blocks.

    `points` holds an (m, 2) array for each shape; one (n, m, 2) array will do.
    """

    points: Sequence[ArrayLike] | NDArray[Any]
    closed: bool = False


@dataclass(frozen=True, kw_only=True)
class Labels(Layer):
    """Short texts on one side of (n, 2) positions. Where they collide, the earlier ones show."""

    xy: ArrayLike
    text: Sequence[str]
    side: Literal["above", "below", "right"] = "above"


@dataclass(frozen=True)
class Series:
    """One set of points, one line or one set of bars in a chart. NaN breaks a line.

    Attributes:
        name: Its entry in the legend, if any. Series of one name share a colour, and one named
            after a flag or a channel takes that one's colour.
        error: Half the height of each point's error bar.
        table: The table whose rows the points stand for; a click on one selects its row.
        rows: Each point's row in that table, from 0; by default point k is row k.
    """

    x: ArrayLike
    y: ArrayLike
    name: str = ""
    style: Literal["points", "line", "dashes", "bars"] = "points"
    error: ArrayLike | None = None
    table: str | None = None
    rows: ArrayLike | None = None


@dataclass(frozen=True, kw_only=True)
class Figure:
    """Anything with a title and a sentence on how to read it. A `wide` one takes a whole row."""

    title: str
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True, kw_only=True)
class Chart(Figure):
    """Series on shared axes. A log axis leaves out values that are not positive.

    `x_marks` and `y_marks` are labelled guide lines, such as {"LOD": 0.3}.
    """

    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    x_marks: Mapping[str, float] = field(default_factory=dict)
    y_marks: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Histogram(Figure):
    """The distribution of (n,) values; the bins are chosen from them."""

    values: ArrayLike
    x_label: str = ""


@dataclass(frozen=True, kw_only=True)
class HeatMap(Figure):
    """(rows, columns) values in square cells, row 0 on top, with a colour scale. NaN is blank."""

    values: ArrayLike
    label: str = ""
    log: bool = False


@dataclass(frozen=True, kw_only=True)
class Photo(Figure):
    """A second image, such as a straightened gel, with `x_marks` naming some of its columns."""

    picture: Picture
    x_marks: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Gallery(Figure):
    """Squares of the page's image, `size` pixels wide, around (n, 2) centres.

    Each has one of `labels` under it, and a click goes to its row (`rows`, from 0) of `table`.
    """

    xy: ArrayLike
    size: float
    labels: Sequence[str]
    table: str
    rows: ArrayLike


@dataclass(frozen=True, kw_only=True)
class ChartList(Figure):
    """Many small charts, such as one for each lane or analyte, to search by title."""

    charts: Sequence[Chart | Histogram]


@dataclass(frozen=True, kw_only=True)
class Page:
    """One report.

    Attributes:
        title: What was analysed, such as the image's file name.
        summary: A few short lines with the main counts.
        warnings: Shown above everything else.
        image: The image under the layers.
        layers: Drawn in order, so the last is on top and is the first to answer the pointer.
        tables: The main table first.
        figures: A function that makes them. It is called only when they are to be shown, so that
            an edit in review does not wait for them.
        flags: The explanation of every flag that the assay knows, in a fixed order.
        quiet_flags: Flags that state an ordinary fact, such as an empty position, and raise no
            doubt: they are drawn in grey, and the key for the next doubtful item passes them.
    """

    title: str
    summary: Sequence[str] = ()
    warnings: Sequence[str] = ()
    image: Picture | None = None
    layers: Sequence[Layer] = ()
    tables: Sequence[Table] = ()
    figures: Callable[[], Iterable[Figure]] = tuple
    flags: Mapping[str, str] = field(default_factory=dict)
    quiet_flags: Sequence[str] = ()

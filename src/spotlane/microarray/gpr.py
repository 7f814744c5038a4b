"""Writing a result as a GenePix results file (GPR, "GenePix Results 3")."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from spotlane.arrays import Floats
from spotlane.errors import InputError
from spotlane.io.files import printable
from spotlane.io.tables import safe_cells
from spotlane.microarray.flags import Flag
from spotlane.microarray.gpr_pixels import Figures, pixel_figures
from spotlane.microarray.result import MicroarrayResult
from spotlane.version import __version__

ASSUMED_PIXEL_SIZE = 10.0  # um
ASSUMED_WAVELENGTHS = (635, 532, 488, 594, 700, 800, 405, 750)
WAVELENGTH = re.compile(r"(?<![\d.])([3-9]\d\d)(?![\d.])")
DYE_WAVELENGTHS = {"red": 635, "cy5": 635, "green": 532, "cy3": 532, "blue": 488}
GOOD, NOT_FOUND, ABSENT, BAD = 100, -50, -75, -100
# A saturated spot keeps flag 0, as in GenePix, whose users filter on the "% Sat." columns.
GPR_FLAGS = dict.fromkeys(Flag, BAD) | {
    Flag.OK: 0,
    Flag.SATURATED: 0,
    Flag.ABSENT: NOT_FOUND,
    Flag.OUT_OF_VIEW: NOT_FOUND,
    Flag.EMPTY: ABSENT,
}
DIVIDED_BY_ZERO = 100000.0
COPIED_RECORDS = (
    "Supplier",
    "ArrayerSoftwareName",
    "ArrayerSoftwareVersion",
    "ArrayName",
    "ArrayRevision",
)


def gpr_bytes(result: MicroarrayResult) -> bytes:
    """The content of a GPR with every position, in block, row, column order."""
    wavelengths, wavelengths_assumed = _wavelengths(result)
    pixel_size, size_assumed = _pixel_size(result)
    assumed = ["PixelSize"] * size_assumed + ["Wavelengths"] * wavelengths_assumed
    records = _header(result, wavelengths, pixel_size, assumed)
    table = _table(result, wavelengths, pixel_size)
    lines = [
        "ATF\t1.0",
        f"{len(records)}\t{table.width}",
        *(_quoted(f"{key}={value}") for key, value in records.items()),
        "\t".join(map(_quoted, table.columns)),
        table.write_csv(
            separator="\t", include_header=False, quote_style="never", line_terminator="\r\n"
        ),
    ]
    return "\r\n".join(lines).encode()


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[\r\n]", " ", printable(text)).replace('"', "'") + '"'


def _wavelengths(result: MicroarrayResult) -> tuple[list[int], bool]:
    """Each channel's wavelength, and whether they are only assumed."""
    count, given = len(result.channels), result.settings.wavelengths
    if given is not None:
        if len(given) != count or len(set(given)) != count:
            raise InputError(
                f"The image has {count} channel(s). Give a distinct wavelength for each."
            )
        return list(given), False

    def chosen(in_file_order: Sequence[int]) -> list[int]:
        numbers = result.settings.channels
        if numbers is None:
            return list(in_file_order)
        return [in_file_order[n - 1] for n in numbers if n <= len(in_file_order)]

    in_layout = result.layout.header.get("wavelengths", "") if result.layout else ""
    dyes = [name.lower() for name in result.channels]
    for found, guessed in (
        (_wavelengths_in(" ".join(result.channels)), False),
        (chosen(_wavelengths_in(in_layout)), False),
        ([DYE_WAVELENGTHS[dye] for dye in dyes if dye in DYE_WAVELENGTHS], True),
        (chosen(ASSUMED_WAVELENGTHS), True),
    ):
        if len(found) == len(set(found)) == count:
            return found, guessed
    return list(ASSUMED_WAVELENGTHS[:count]), True


def _wavelengths_in(text: str) -> list[int]:
    return [int(number) for number in WAVELENGTH.findall(text)]


def _pixel_size(result: MicroarrayResult) -> tuple[float, bool]:
    """The size of a pixel in um, and whether it is only assumed."""
    if size := result.settings.pixel_size or result.image.pixel_size:
        return size, False
    if result.layout and len(result.grid.xy) and (pitch := result.layout.blocks[0].pitch):
        return float(f"{pitch[0] / np.hypot(*result.grid.steps[0]):.3g}"), False
    return ASSUMED_PIXEL_SIZE, True


def _header(
    result: MicroarrayResult, wavelengths: list[int], pixel_size: float, assumed: list[str]
) -> dict[str, str]:
    layout, (height, width) = result.layout, result.image.shape
    left, top = (round(um / pixel_size) for um in result.image.origin)
    circular = result.settings.segmentation.endswith("circle")
    records = {
        "Type": "GenePix Results 3",
        "GalFile": layout.path.name if layout and layout.path else "",
        "PixelSize": f"{pixel_size:g}",
        "Wavelengths": "\t".join(map(str, wavelengths)),
        "ImageFiles": "\t".join(path.name for path in result.image.paths),
        "NormalizationMethod": "None",
        "NormalizationFactors": "\t".join("1" for _ in wavelengths),
        "StdDev": "Type 1",
        "RatioFormulations": "W1/W2 ({}/{})".format(*wavelengths) if wavelengths[1:] else "",
        "FeatureType": "Circular" if circular else "Irregular Not Filled",
        "BackgroundSubtraction": "LocalFeature",
        "ImageOrigin": "{:.0f}, {:.0f}".format(*result.image.origin),
        "Creator": f"spotlane {__version__}",
        "Comment": "Dark spots: intensities are inverted." if result.grid.dark else "",
        "ScanRegion": f"{left},{top},{left + width - 1},{top + height - 1}",
        "Assumed": ", ".join(assumed),
    }
    copied = {key: layout.header.get(key.lower()) for key in COPIED_RECORDS} if layout else {}
    return records | {key: value for key, value in copied.items() if value}


@dataclass(frozen=True)
class _Printed:
    """(n, channels) intensities as the file shows them. GenePix derives its ratios from these."""

    median: Floats
    mean: Floats
    sd: Floats
    ground: Floats
    ground_median: Floats
    ground_mean: Floats
    ground_sd: Floats
    total: Floats
    decimals: int

    @classmethod
    def of(cls, result: MicroarrayResult, figures: Figures) -> "_Printed":
        measured, pixels = result.measured, result.image.pixels
        white = (result.image.saturation or float(pixels.max())) if result.grid.dark else 0.0
        # Whole numbers, unless a float image's noise is finer than that.
        finest = float(result.model.noise_floor.min())
        decimals = max(0, -int(np.floor(np.log10(finest)))) if pixels.dtype.kind == "f" else 0
        values = (
            white + measured.median,
            white + measured.mean,
            measured.sd,
            white + measured.background,
            white + figures["ground_median"],
            white + figures["ground_mean"],
            figures["ground_sd"],
            (white + measured.mean) * measured.pixels[:, None],
        )
        median, mean, sd, ground, middle, average, noise, total = np.round(values, decimals)
        return cls(median, mean, sd, ground, middle, average, noise, total, decimals)


def _table(result: MicroarrayResult, wavelengths: list[int], pixel_size: float) -> pl.DataFrame:
    spots, figures = result.spots, pixel_figures(result)
    printed = _Printed.of(result, figures)
    xy = (result.measured.xy + 0.5) * pixel_size + result.image.origin
    accepted = result.verdicts == list(Flag).index(Flag.OK)
    codes = spots["flag"].replace_strict({flag.value: code for flag, code in GPR_FLAGS.items()})
    columns: dict[str, Any] = {
        **{key.title(): spots[key] for key in ("block", "column", "row")},
        "Name": _text(spots["name"]),
        "ID": _text(spots["id"]),
        "X": _numbers(xy[:, 0]),
        "Y": _numbers(xy[:, 1]),
        "Dia.": _numbers(spots["diameter"].to_numpy() * pixel_size),
    }
    for c, wavelength in enumerate(wavelengths):
        columns |= _channel_columns(printed, figures, result.measured.saturated, c, wavelength)
    columns |= _derived_columns(printed, figures, spots, wavelengths)
    columns["Flags"] = np.where(accepted, GOOD, codes.to_numpy().astype(np.int64))
    columns["Normalize"] = columns["Autoflag"] = np.zeros(len(spots), np.int64)
    notes = spots.columns[spots.columns.index("roundness") + 1 :]
    return pl.DataFrame(columns | {t: _text(spots[t]) for t in notes if t not in columns})


def _channel_columns(
    printed: _Printed, figures: Figures, saturated: Floats, c: int, w: int
) -> dict[str, pl.Series]:
    def level(values: Floats) -> pl.Series:
        return _numbers(values[:, c], printed.decimals)

    def cv(sd: Floats, mean: Floats) -> pl.Series:
        return _numbers(np.trunc(_ratio(100 * sd[:, c], mean[:, c])))

    return {
        f"F{w} Median": level(printed.median),
        f"F{w} Mean": level(printed.mean),
        f"F{w} SD": level(printed.sd),
        f"F{w} CV": cv(printed.sd, printed.mean),
        f"B{w}": level(printed.ground),
        f"B{w} Median": level(printed.ground_median),
        f"B{w} Mean": level(printed.ground_mean),
        f"B{w} SD": level(printed.ground_sd),
        f"B{w} CV": cv(printed.ground_sd, printed.ground_mean),
        f"% > B{w}+1SD": _numbers(100 * figures["above_1"][:, c]),
        f"% > B{w}+2SD": _numbers(100 * figures["above_2"][:, c]),
        f"F{w} % Sat.": _numbers(100 * saturated[:, c]),
    }


def _derived_columns(
    printed: _Printed, figures: Figures, spots: pl.DataFrame, wavelengths: list[int]
) -> dict[str, pl.Series]:
    """What follows the channels' own columns, in GenePix's order."""
    medians, means = printed.median - printed.ground, printed.mean - printed.ground
    columns = {
        "F Pixels": spots["pixels"],
        "B Pixels": spots["background_pixels"],
        "Circularity": _numbers(100 * spots["roundness"].to_numpy()),
    }
    if len(wavelengths) > 1:
        of_medians = _ratio(medians[:, 0], medians[:, 1])
        ratios = {
            "Ratio of Medians": of_medians,
            "Ratio of Means": _ratio(means[:, 0], means[:, 1]),
            "Median of Ratios": figures["median"],
            "Mean of Ratios": figures["geometric_mean"],
            "Ratios SD": figures["geometric_sd"],
            "Rgn Ratio": figures["slope"],
            "Rgn R2": figures["r_squared"],
        }
        log_ratio = _numbers(np.log2(np.where(of_medians > 0, of_medians, np.nan)), 3)
        pair = "({}/{})".format(*wavelengths)
        columns = {f"{t} {pair}": _numbers(values, 3) for t, values in ratios.items()} | columns
        columns[f"Sum of Medians {pair}"] = _numbers(medians[:, :2].sum(1), printed.decimals)
        columns[f"Sum of Means {pair}"] = _numbers(means[:, :2].sum(1), printed.decimals)
        columns[f"Log Ratio {pair}"] = log_ratio.cast(pl.String).fill_null("Error")
    noise = np.maximum(printed.ground_sd, 0.5 / 10**printed.decimals)
    for title, values, decimals in (
        ("F{0} Median - B{0}", medians, printed.decimals),
        ("F{0} Mean - B{0}", means, printed.decimals),
        ("F{0} Total Intensity", printed.total, printed.decimals),
        ("SNR {0}", (printed.mean - printed.ground_mean) / noise, 3),
    ):
        columns |= {
            title.format(w): _numbers(values[:, c], decimals) for c, w in enumerate(wavelengths)
        }
    return columns


def _ratio(above: Floats, below: Floats) -> Floats:
    """A quotient with GenePix's stand-ins: 0 for 0/0, and 100000 for anything else over 0."""
    return np.divide(above, below, out=np.where(above == 0, 0, DIVIDED_BY_ZERO), where=below != 0)


def _numbers(values: Floats, decimals: int = 0) -> pl.Series:
    """Rounded for print. What could not be measured stays blank, which R reads as NA."""
    finite = np.where(np.isfinite(values), values, np.nan)
    series = pl.Series(np.round(finite, decimals) + 0.0, nan_to_null=True)
    return series if decimals else series.cast(pl.Int64, strict=False)


def _text(column: pl.Series) -> pl.Series:
    """Quoted, on one line, with quotes doubled as R expects."""
    safe = safe_cells(column.fill_null("").str.replace_all(r"[\t\r\n]+", " "))
    return '"' + safe.str.replace_all('"', '""', literal=True) + '"'

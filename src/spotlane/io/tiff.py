"""TIFF files: scanner pages, ImageJ and OME stacks, pictures, and Typhoon `.gel` files."""

import math
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT

from spotlane.errors import InputError
from spotlane.io.planes import (
    MICRONS_PER_INCH,
    Planes,
    check_pixel_count,
    picture_planes,
    pixel_size_at,
)

# GenePix describes a channel's page as "635 [W1]"; its ratio images end in "[R1]" instead.
GENEPIX_CHANNEL = re.compile(r"\s*(.*?)\s*(?:nm)?\s*\[W(\d+)\]")
SCANARRAY_CHANNEL = re.compile(r"(?:^|#)\s*Excitation=\s*(\d+)")
MICRONS_PER_UNIT = {
    "nm": 1e-3,
    "um": 1.0,
    "µm": 1.0,
    "\\u00B5m": 1.0,  # as ImageJ escapes it
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
    "cm": 1e4,
}
MICRONS_PER_RESUNIT = {RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
# Programs store four dyes as RGB and alpha too. True alpha is fully opaque over much of the image.
LEAST_OPAQUE_SHARE = 0.05


def read_tiff(path: Path) -> Planes:
    """Decode the full-size pages of a TIFF, leaving out previews and ratio images."""
    with tifffile.TiffFile(path) as tiff:
        _check_whole(tiff, path)
        series = _full_size_series(tiff)
        check_pixel_count(sum(one.size for one in series), path)
        first = series[0].keyframe
        planes = _genepix_planes(tiff, first.shape) or _series_planes(tiff, series, path)
        planes = replace(
            planes,
            pixel_size=_pixel_size(tiff, first),
            origin=_origin(first),
            lossy=first.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG),
        )
        return planes.upright(int(first.tags.valueof("Orientation", 1)))


def _check_whole(tiff: tifffile.TiffFile, path: Path) -> None:
    """Refuse a file that was cut short. tifffile would read its first pages and lose a channel."""
    file, layout = tiff.filehandle, tiff.tiff
    ends = [
        offset + count
        for page in tiff.pages
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)
    ]
    file.seek(tiff.pages.next_page_offset or 0)
    (next_page,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    if max([next_page, *ends]) > file.size or next_page == file.size:
        raise InputError(f"{path} is cut short. Copy or export it again.")


def _full_size_series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The largest pages. Beside deeper ones, an 8-bit page of that size is only for display."""

    def rank(series: tifffile.TiffPageSeries) -> tuple[int, bool]:
        page = series.keyframe
        return page.imagewidth * page.imagelength, series.dtype.itemsize > 1

    best = max(tiff.series, key=rank)
    return [
        s for s in tiff.series if (rank(s), s.keyframe.shape) == (rank(best), best.keyframe.shape)
    ]


def _genepix_planes(tiff: tifffile.TiffFile, shape: tuple[int, ...]) -> Planes | None:
    """The pages that a GenePix scanner labels as channels, in the order of their numbers."""
    channels = sorted(
        (int(label[2]), index, label[1])
        for index, page in enumerate(tiff.pages)
        if (label := GENEPIX_CHANNEL.match(page.aspage().description)) and page.shape == shape
    )
    if not channels or len(shape) != 2:
        return None
    _, indices, names = zip(*channels, strict=True)
    return Planes(tiff.asarray(key=indices).reshape(-1, *shape), names)


def _series_planes(
    tiff: tifffile.TiffFile, series: list[tifffile.TiffPageSeries], path: Path
) -> Planes:
    first = series[0]
    if (
        sum(
            size > 1 for axis, size in zip(first.axes, first.shape, strict=True) if axis not in "YX"
        )
        > 1
    ):
        raise InputError(
            f"{path} holds several images of several channels each. Save one of them alone."
        )
    # The series, unlike its pages, undoes the square-root encoding of a .gel file.
    stacks = [_stack(one) for one in series]
    pixels = stacks[0] if len(stacks) == 1 else np.concatenate(stacks)
    picture = _as_picture(pixels, first) if len(stacks) == 1 else None
    return picture or Planes(pixels, _channel_names(tiff, first.keyframe))


def _stack(series: tifffile.TiffPageSeries) -> NDArray[Any]:
    pixels = series.asarray()
    pixels = np.moveaxis(pixels, (series.axes.index("Y"), series.axes.index("X")), (-2, -1))
    return pixels.reshape(-1, *pixels.shape[-2:])


def _as_picture(samples: NDArray[Any], series: tifffile.TiffPageSeries) -> Planes | None:
    """The planes of a palette, CMYK, RGB or transparent picture; None for a stack of channels."""
    page = series.keyframe
    # ImageJ's palettes, and any of 16 bits, are false colours for display: the indices are data.
    if page.colormap is not None and page.photometric == PHOTOMETRIC.PALETTE:
        if series.kind == "imagej" or len(samples) > 1 or samples.itemsize > 1:
            return None
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return picture_planes(palette.astype(np.uint8)[:, samples[0]])
    if page.samplesperpixel == 1 or samples.dtype.kind != "u":
        return None
    full = np.iinfo(samples.dtype).max
    if page.photometric == PHOTOMETRIC.SEPARATED and len(samples) >= 4:
        light = (full - samples[:3]) * (1 - samples[3] / np.float32(full))
        return picture_planes(light.round().astype(samples.dtype))
    if series.kind == "shaped" and page.planarconfig == PLANARCONFIG.SEPARATE:
        return None  # how tifffile saves a (3 or 4, H, W) array of channels unless told otherwise
    if page.extrasamples and np.mean(samples[-1] == full) < LEAST_OPAQUE_SHARE:
        return None
    return picture_planes(samples) if len(samples) <= 4 else None


def _channel_names(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[str, ...]:
    if (pixels := _ome_pixels(tiff)) is not None:
        return tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    if labels := (tiff.imagej_metadata or {}).get("Labels"):
        labels = [labels] if isinstance(labels, str) else labels
        return tuple(label.partition("\n")[0] for label in labels)
    return tuple(SCANARRAY_CHANNEL.findall(page.description))


def _ome_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    xml = tiff.ome_metadata
    return ElementTree.fromstring(xml).find(".//{*}Pixels") if xml else None


def _pixel_size(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> float | None:
    """In um, from OME's or ImageJ's calibration, else from the resolution tags."""
    if (pixels := _ome_pixels(tiff)) is not None and (size := pixels.get("PhysicalSizeX")):
        return float(size) * MICRONS_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "µm"), 0) or None
    per_unit = page.resolution[0]
    if not 0 < per_unit < math.inf:
        return None
    imagej_unit = (tiff.imagej_metadata or {}).get("unit", "")
    if microns := MICRONS_PER_UNIT.get(imagej_unit):
        return microns / per_unit
    if page.resolutionunit == RESUNIT.INCH:
        return pixel_size_at(per_unit)
    microns = MICRONS_PER_RESUNIT.get(RESUNIT(page.resolutionunit))
    return microns / per_unit if microns and per_unit != 1 else None


def _origin(page: tifffile.TiffPage) -> tuple[float, float]:
    """Where on the slide the scan begins, in um."""
    units: dict[int, float] = {RESUNIT.INCH: MICRONS_PER_INCH, RESUNIT.CENTIMETER: 1e4}
    microns = units.get(page.resolutionunit, 0.0)
    x, y = (page.tags.valueof(name, (0, 1)) for name in ("XPosition", "YPosition"))
    return microns * x[0] / (x[1] or 1), microns * y[0] / (y[1] or 1)

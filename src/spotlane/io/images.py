"""The one image reader: a path, a path per channel or an array in, an `Image` out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spotlane.errors import InputError
from spotlane.io.files import PathLike, reading
from spotlane.io.planes import Planes, check_pixel_count, picture_planes
from spotlane.limits import MAX_CHANNELS, check_limit
from spotlane.settings import ImageSettings

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
RGB = ("red", "green", "blue")
SMALLEST_SIDE = 8
# Detectors of these depths are saved in deeper files, whose own ceiling they never reach.
DETECTOR_CEILINGS = frozenset(
    [2**bits - 1 for bits in (10, 12, 14, 15, 16, 20)]
    + [2**16 - 2 ** (16 - bits) for bits in (10, 12, 14)]  # stored in the high bits
)
# Clipping piles pixels on the top value: this many times those on the next value down.
PILE_UP = 8
JUST_BELOW = 0.01  # of the top value: where that next value is looked for
NOT_LINEAR = (
    "The image is a JPEG or an 8-bit colour picture, so its brightness is probably not linear in "
    "the amount of label. Positions and sizes hold; for quantities, use the imager's raw TIFF."
)
MIXED_DEPTHS = (
    "Only some of the channel files are of 8 bits. Their values cannot be compared with the "
    "others', and their clipping is not flagged."
)


@dataclass(frozen=True, eq=False)
class Image:
    """The pixels of one scan or photograph, in the file's own units.

    Attributes:
        pixels: (C, H, W), contiguous; uint8, uint16 or float32. Never modified.
        channels: A distinct name for each plane.
        colour: Whether the planes are the red, green and blue of a picture.
        valid: (H, W), False where the file has transparent or NaN pixels; None if it has none.
            Those pixels hold their plane's median.
        saturation: The value at which the detector clips, if known.
        pixel_size: In um, if known.
        origin: Where the scan begins on the slide, as (x, y) in um.
        linear: False where brightness is probably not proportional to light.
    """

    pixels: NDArray[Any]
    channels: tuple[str, ...]
    colour: bool = False
    valid: NDArray[np.bool_] | None = None
    saturation: float | None = None
    pixel_size: float | None = None
    origin: tuple[float, float] = (0.0, 0.0)
    linear: bool = True
    paths: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        """(H, W)."""
        return self.pixels.shape[1], self.pixels.shape[2]


ImageSource = PathLike | Sequence[PathLike] | NDArray[Any] | Image


def read_image(source: ImageSource, settings: ImageSettings | None = None) -> Image:
    """Read a path, a list of paths (one per channel), or an array shaped (H, W) or (C, H, W).

    An `Image` is returned as it is: its settings were applied when it was read.
    """
    if isinstance(source, Image):
        return source
    settings = settings or ImageSettings()
    paths, planes = _decode(source)
    planes = _choose_channels(planes, settings.channels, paths[0] if paths else "the array")
    pixels, valid = _fill_gaps(_working_type(planes.pixels), planes.opaque)
    linear = not planes.lossy and not (planes.colour and pixels.dtype == np.uint8)
    return Image(
        pixels=pixels,
        channels=planes.names,
        colour=planes.colour,
        valid=valid,
        saturation=settings.saturation or find_ceiling(pixels),
        pixel_size=settings.pixel_size or planes.pixel_size,
        origin=planes.origin,
        linear=linear,
        paths=paths,
        warnings=planes.warnings + (() if linear else (NOT_LINEAR,)),
    )


def find_ceiling(pixels: NDArray[Any]) -> float | None:
    """The value at which an image is or would be clipped; None for unclipped floats."""
    top = float(pixels.max())
    full = float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind == "u" else None
    if top == full or top in DETECTOR_CEILINGS:
        return top
    scaled = top <= 1 and full is None  # to run from 0 to 1, so that a step is far less than 1
    lowest = top - JUST_BELOW * abs(top) - (0 if scaled else 1)
    near_top = np.concatenate([plane[plane >= lowest] for plane in pixels])
    counts = np.unique(near_top, return_counts=True)[1]
    if scaled and top == 1 and counts[-1] >= PILE_UP:
        return top
    # A flat top in a noiseless drawing is no clipping, and there nothing lies just below it.
    return top if len(counts) > 1 and counts[-1] >= PILE_UP * counts[-2] else full


def _decode(source: Any) -> tuple[tuple[Path, ...], Planes]:
    if isinstance(source, str | os.PathLike):
        source = [source]
    if not isinstance(source, list | tuple) or not all(
        isinstance(item, str | os.PathLike) for item in source
    ):
        return (), _collapse_grey(_array_planes(source))
    paths = tuple(Path(item) for item in source)
    if not paths:
        raise InputError("No image was given. Name a file, or one file per channel.")
    check_limit(len(paths), MAX_CHANNELS, "channel files", "To analyse many images, use a batch.")
    files = [_collapse_grey(_read_file(path)) for path in paths]
    return paths, files[0] if len(files) == 1 else _join_channels(files, paths)


def _read_file(path: Path) -> Planes:
    with reading(path, "an image"):
        with path.open("rb") as file:
            is_tiff = file.read(4) in TIFF_MAGIC
        # Each decoder takes a twentieth of a second to import, so only the one in use is.
        if is_tiff:
            from spotlane.io.tiff import read_tiff

            return read_tiff(path)
        from spotlane.io.pictures import read_picture

        return read_picture(path)


def _array_planes(source: Any) -> Planes:
    advice = (
        "An image is a path, a list of paths, or an array of numbers shaped (H, W) or (C, H, W)"
    )
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError(f"{advice}; these parts differ in size.") from None
    if array.ndim not in (2, 3):
        raise InputError(f"{advice}; this has the shape {array.shape}.")
    check_pixel_count(array.size, "the array")
    if array.ndim == 3 and len(array) > MAX_CHANNELS and array.shape[2] in (1, 3, 4):
        return picture_planes(np.moveaxis(array, -1, 0))  # (H, W, RGB), as picture libraries give
    return Planes(array if array.ndim == 3 else array[None])


def _collapse_grey(planes: Planes) -> Planes:
    pixels = planes.pixels
    if planes.colour and all(np.array_equal(pixels[0], plane) for plane in pixels[1:]):
        return replace(planes, pixels=pixels[:1], colour=False)
    return planes


def _join_channels(files: list[Planes], paths: tuple[Path, ...]) -> Planes:
    for path, file in zip(paths, files, strict=True):
        if file.pixels.shape[1:] != files[0].pixels.shape[1:]:
            sizes = [f"{one.pixels.shape[2]} x {one.pixels.shape[1]}" for one in (files[0], file)]
            raise InputError(
                f"The channels of one scan must be the same size, but {paths[0]} is {sizes[0]} "
                f"and {path} is {sizes[1]}. To analyse several images, use a batch."
            )
    check_pixel_count(sum(file.pixels.size for file in files), "these files")
    # A channel saved as a colour picture is tinted; its brightest colour holds the data.
    stacks = [f.pixels.max(axis=0, keepdims=True) if f.colour else f.pixels for f in files]
    masks = [file.opaque for file in files if file.opaque is not None]
    return replace(
        files[0],
        pixels=np.concatenate(stacks),
        names=tuple(name for file in files for name in file.names),
        colour=False,
        opaque=np.logical_and.reduce(masks) if masks else None,
        lossy=any(file.lossy for file in files),
        warnings=(MIXED_DEPTHS,) if len({file.pixels.itemsize == 1 for file in files}) > 1 else (),
    )


def _choose_channels(planes: Planes, chosen: tuple[int, ...] | None, name: object) -> Planes:
    count, height, width = planes.pixels.shape
    if not count or min(height, width) < SMALLEST_SIDE:
        raise InputError(f"{name} is only {width} x {height} pixels. Give the whole image.")
    names = RGB if planes.colour else tuple(" ".join(text.split()) for text in planes.names)
    if len(set(names) - {""}) != count or len(names) != count:
        names = tuple(str(number) for number in range(1, count + 1))
    if chosen is None:
        check_limit(count, MAX_CHANNELS, f"planes in {name}", "Pick some with the channels option.")
        return replace(planes, names=names)
    if max(chosen) > count or len(set(chosen)) < len(chosen):
        raise InputError(f"{name} has {count} channel(s). Choose from 1 to {count}, each once.")
    indices = [number - 1 for number in chosen]
    names = tuple(names[index] for index in indices)
    return replace(planes, pixels=planes.pixels[indices], names=names, colour=False)


def _working_type(pixels: NDArray[Any]) -> NDArray[Any]:
    """Three pixel types keep the compiled kernels few; float32 holds 24-bit counts exactly."""
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind not in "buif":
        raise InputError(f"The image holds {pixels.dtype} values. Give one of real numbers.")
    dtype: type = np.float32
    if kind in "bu" and size <= 2:
        dtype = np.uint8 if size == 1 else np.uint16
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows becomes a gap
        return np.require(pixels, dtype, ["C", "W", "E"])


def _fill_gaps(
    pixels: NDArray[Any], opaque: NDArray[np.bool_] | None
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    valid = opaque
    if pixels.dtype.kind == "f":
        finite = np.isfinite(pixels).all(axis=0)
        valid = finite if valid is None else valid & finite
    if valid is None or valid.all():
        return pixels, None
    if not valid.any():
        raise InputError("Every pixel of the image is transparent or NaN. Export it again.")
    medians = np.array([np.median(plane[valid]) for plane in pixels]).astype(pixels.dtype)
    return np.where(valid, pixels, medians[:, None, None]), np.ascontiguousarray(valid)

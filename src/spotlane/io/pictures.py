"""PNG, JPEG, GIF and BMP files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, UnidentifiedImageError
from PIL import Image as Pillow

from spotlane.errors import InputError
from spotlane.io.planes import Planes, check_pixel_count, picture_planes, pixel_size_at

FORMATS = ("PNG", "JPEG", "GIF", "BMP")


def read_picture(path: Path) -> Planes:
    """Decode a picture, upright. Of an animation, the first frame is read."""
    with _open(path) as picture:
        check_pixel_count(picture.width * picture.height * len(picture.getbands()), path)
        samples = np.atleast_3d(_samples(picture, path))
        exif = picture.getexif()
        # A camera's resolution is a printing hint; a flatbed scanner's is a measurement.
        dpi = 0 if ExifTags.Base.Make in exif else picture.info.get("dpi", (0, 0))[0]
        planes = replace(
            picture_planes(np.moveaxis(samples, -1, 0)),
            pixel_size=pixel_size_at(float(dpi)),
            lossy=picture.format in ("JPEG", "MPO"),
        )
        return planes.upright(exif.get(ExifTags.Base.Orientation, 1))


def _open(path: Path) -> Pillow.Image:
    """Read the header. Pillow's own size limit is below a whole slide, so ours stands in for it."""
    theirs, Pillow.MAX_IMAGE_PIXELS = Pillow.MAX_IMAGE_PIXELS, None
    try:
        return Pillow.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is not an image that spotlane reads. Give a TIFF, .gel, PNG, JPEG, GIF or BMP."
        ) from None
    finally:
        Pillow.MAX_IMAGE_PIXELS = theirs


def _samples(picture: Pillow.Image, path: Path) -> NDArray[Any]:
    if picture.format == "PNG":
        import imagecodecs  # Pillow would cut 16-bit colour down to 8 bits

        return np.asarray(imagecodecs.png_decode(path.read_bytes()))
    if picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return np.array(picture)

"""The orientation matching transform (OMT; Lipori 2005, section 2.1).

At each pixel it is the mean cosine between the image's gradient and that of an ideal disc, over an
annulus. It ignores contrast, so a faint spot counts for as much as a bright one.
"""

import cv2
import numpy as np

from spotlane.arrays import Plane

# The annulus that suits spots of a given radius, as shares of that radius.
ANNULUS = (0.65, 1.35)


def orientation_matching(plane: Plane, inner: float, outer: float) -> Plane:
    """Transform an (H, W) image, for spots with radii from `inner` to `outer` pixels.

    The result lies between 1, at the centre of a bright disc, and -1, at that of a dark one.
    """
    return match_annulus(unit_gradient(plane), inner, outer)


def unit_gradient(plane: Plane) -> tuple[Plane, Plane]:
    """The x and y parts of the gradient's direction; both are 0 where the image is flat."""
    dx = np.asarray(cv2.Sobel(plane, cv2.CV_32F, 1, 0), np.float32)
    dy = np.asarray(cv2.Sobel(plane, cv2.CV_32F, 0, 1), np.float32)
    length = np.maximum(cv2.magnitude(dx, dy), np.finfo(np.float32).tiny)
    dx /= length
    dy /= length
    return dx, dy


def match_annulus(gradient: tuple[Plane, Plane], inner: float, outer: float) -> Plane:
    """The transform as the sum of two filterings of the unit gradient."""
    half = int(outer + 0.5)
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    distance = np.maximum(np.hypot(x, y), 1)
    # Pixels on the annulus's rims count by the share of them that lies inside it.
    annulus = np.clip(distance - inner + 0.5, 0, 1) * np.clip(outer - distance + 0.5, 0, 1)
    inward = -annulus / (distance * annulus.sum())
    along_x, along_y = (
        cv2.filter2D(part, -1, (inward * offset).astype(np.float32), borderType=cv2.BORDER_CONSTANT)
        for part, offset in zip(gradient, (x, y), strict=True)
    )
    return np.asarray(cv2.add(along_x, along_y, along_x), np.float32)

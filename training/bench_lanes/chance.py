"""Random draws in the terms in which scenes are described."""

import cv2
import numpy as np


class Chance(np.random.Generator):
    """A seeded generator with a few more kinds of draw."""

    def __init__(self, seed):
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability):
        return self.random() < probability

    def scale(self, low, high, size=None):
        """Uniform in the logarithm: for sizes and strengths that span decades."""
        return np.exp(self.uniform(np.log(low), np.log(high), size))

    def sign(self, positive=0.5):
        return 1 if self.happens(positive) else -1

    def count(self, low, high):
        """A whole number from low to high, both included."""
        return int(self.integers(low, high + 1))

    def field(self, shape, cell_height, cell_width):
        """Smooth noise of about unit deviation, whose features have the given size in pixels."""
        knots = (int(shape[0] / cell_height) + 2, int(shape[1] / cell_width) + 2)
        coarse = self.standard_normal(knots, np.float32)
        return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)

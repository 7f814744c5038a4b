"""The segmentation methods by name."""

from spotlane.microarray.segmentation import clustering, shapes
from spotlane.microarray.segmentation.segments import Segmenter
from spotlane.microarray.settings import Segmentation

ON_ENHANCED_IMAGE: dict[Segmentation, Segmenter] = {
    "shao": clustering.shao,
    "k-means": clustering.k_means,
    "moving-k-means": clustering.moving_k_means,
    "threshold": clustering.threshold,
    "edge": clustering.edge,
}
METHODS: dict[Segmentation, Segmenter] = {
    "adaptive-shape": shapes.adaptive_shape,
    "adaptive-circle": shapes.adaptive_circle,
    "fixed-circle": shapes.fixed_circle,
    **ON_ENHANCED_IMAGE,
}

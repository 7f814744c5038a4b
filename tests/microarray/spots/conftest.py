import numpy as np
import pytest

from spotlane import microarray, simulate


def _true_grid(slide, dark=False, stagger=0.0):
    """A grid as a finder might give it: half a pixel off, and wrong about the spots' size."""
    xy = slide.spots.select("x", "y").to_numpy()
    return microarray.Grid(
        address=slide.spots.select("block", "row", "column").to_numpy(),
        xy=xy + np.random.default_rng(0).normal(0, 0.025 * slide.pitch, xy.shape),
        steps=slide.pitch * np.diag([1, np.sqrt(3) / 2 if stagger else 1]),
        radius=0.58 * slide.spots["diameter"].median(),
        dark=dark,
        confidence=np.ones(slide.spots["block"].max()),
        stagger=stagger,
    )


@pytest.fixture(scope="session")
def true_grid():
    return _true_grid


@pytest.fixture(scope="session")
def measure():
    """Measure a simulated slide, or a changed copy of its image, on its true grid."""

    def run(slide, image=None, layout=None, dark=False, stagger=0.0, **options):
        settings = microarray.MicroarraySettings.build(**options)
        image = slide.image if image is None else image
        return microarray.measure(image, _true_grid(slide, dark, stagger), settings, layout)

    return run


@pytest.fixture(scope="session")
def slide():
    return simulate.spotted_slide((2, 2), (10, 12), empty_rows=1, seed=1)


@pytest.fixture(scope="session")
def layout(slide, tmp_path_factory):
    path = tmp_path_factory.mktemp("layout") / "slide.gal"
    path.write_text(slide.gal())
    return microarray.read_layout(path)


@pytest.fixture(scope="session")
def result(slide, layout, measure):
    return measure(slide, layout=layout)

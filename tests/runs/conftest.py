import pytest
import tifffile

from spotlane import simulate


@pytest.fixture
def series(tmp_path):
    """Saves the deposition series of the chip with a seed, and gives its files."""

    def save(seed):
        well = simulate.bead_well(beads=200, batches=3, side=460, seed=seed)
        paths = [tmp_path / f"chip{seed}-{batch}.tif" for batch in range(3)]
        for path, image in zip(paths, well.series, strict=True):
            tifffile.imwrite(path, image)
        return paths

    return save

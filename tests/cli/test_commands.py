import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import tifffile

from spotlane import simulate
from spotlane.cli import main
from spotlane.io.tables import csv_bytes


def spotlane(*words):
    return main([str(word) for word in words])


def test_help_imports_no_numerics():
    code = (
        "import sys; from spotlane.cli import main; main(['gel', '--help']);"
        "sys.exit(bool({'numpy', 'polars', 'numba', 'cv2'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert b"--band-threshold" in done.stdout


def test_options_are_typed_as_people_write_them(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "a.tif", simulate.spotted_slide((1, 2), (8, 9)).image)
    words = ("--blocks", "1x2", "--spots", "8x9", "--channels", "2,1", "--no-align-channels")
    assert spotlane("microarray", tmp_path / "a.tif", *words, "-o", tmp_path / "out") == 0
    settings = json.loads((tmp_path / "out/run.json").read_text())["settings"]
    assert (settings["spots"], settings["channels"]) == ([8, 9], [2, 1])
    assert settings["align_channels"] is False
    assert "report.html" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["microarray"], ["gel"], ["beads", "encode"]])
@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("missing.tif", [], 2),
        ("noise.tif", ["--polarity", "grey"], 2),
        ("noise.tif", ["--pixel-size", "big"], 2),
        ("noise.tif", ["--nonesuch"], 2),
        ("noise.tif", [], 3),
    ],
)
def test_an_error_is_one_line_and_an_exit_status(tmp_path, capsys, command, name, options, status):
    noise = np.random.default_rng(0).poisson(300, (300, 300)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "noise.tif", noise)
    assert spotlane(*command, tmp_path / name, *options, "-o", tmp_path / "out") == status
    assert capsys.readouterr().err.splitlines()[-1].startswith("Error: ")
    assert not list(tmp_path.glob("out/*.csv"))
    assert (tmp_path / "out/run.json").exists() == (status == 3)


def test_the_demo_comes_close_to_the_truth_in_every_assay(tmp_path, capsys):
    assert spotlane("demo", "-o", tmp_path) == 0
    errors = [float(share) for share in re.findall(r"([\d.]+)%", capsys.readouterr().err)]
    assert len(errors) == 4
    assert max(errors) < 5


def test_a_plate_of_wells_goes_from_images_to_concentrations(tmp_path):
    well = simulate.bead_well(absent=0)
    series = [tmp_path / f"batch{number}.tif" for number in range(len(well.series))]
    for path, image in zip(series, well.series, strict=True):
        tifffile.imwrite(path, image)
    doses = [1.0, 2.0, 4.0, 8.0, 16.0, 6.0]
    for dose in doses:
        tifffile.imwrite(tmp_path / f"{dose}.tif", (well.readout * dose).astype(np.float32))
    sheet = {
        "Image": [f"{dose}.tif" for dose in doses],
        "Role": 5 * ["Standard"] + [None],
        "Conc. (pg/mL)": [*doses[:-1], None],
    }
    (tmp_path / "plate.csv").write_bytes(csv_bytes(pl.DataFrame(sheet)))
    assert spotlane("beads", "encode", *series, "-o", tmp_path / "chip") == 0
    words = ("--map", tmp_path / "chip", "--workers", 1, "-o", tmp_path / "plate")
    assert spotlane("batch", "beads", tmp_path / "plate.csv", *words) == 0
    words = ("--curve", "linear", "-o", tmp_path / "doses")
    assert spotlane("calibrate", tmp_path / "plate", *words) == 0
    unknown = pl.read_csv(tmp_path / "doses/concentrations.csv").filter(sample=6.0)
    np.testing.assert_allclose(unknown["concentration"], len(series) * [6.0], rtol=0.01)

import numpy as np
import polars as pl
import pytest
import tifffile
from scipy.spatial import KDTree

from spotlane import AnalysisError, InputError, beads
from spotlane.simulate import Microscope, bead_well, scatter_beads

SMALL = {"beads": 240, "side": 480, "readout_shape": (64, 64)}


@pytest.fixture(scope="module")
def well():
    return bead_well(0, **SMALL)


def rows_at(bead_map, xy):
    distance, row = KDTree(bead_map.beads.select("x", "y").to_numpy()).query(xy)
    return bead_map.beads[row].with_columns(mapped=distance < 2)


@pytest.mark.parametrize(
    "scene",
    [{}, {"microwells": True}, {"look": "ring", "background": 200}, {"salt": 0.1, "ramp": 0.5}],
    ids=str,
)
def test_each_bead_gets_its_batch(scene):
    well = bead_well(1, **SMALL, **scene)
    bead_map = beads.encode(well.series, ["a", "b", "c", "d"])
    rows = rows_at(bead_map, well.xy)
    assert (rows["mapped"] & (rows["batch"] == pl.Series(well.batch))).mean() >= 0.98
    assert len(bead_map.beads) <= 1.02 * len(well.xy)
    assert bead_map.analytes["analyte"].to_list() == ["a", "b", "c", "d"]
    assert bead_map.warnings == ()


def test_later_pictures_outvote_dust_misses_and_losses():
    rng = np.random.default_rng(0)
    xy = 20 + scatter_beads(rng, 125, (360, 360), 7)
    shown = np.arange(125) % 5 <= np.arange(5)[:, None]
    stories = {
        "dust": [0, 1, 0, 0, 0],
        "dust where a bead lands later": [1, 0, 0, 0, 1],
        "lost": [1, 1, 1, 0, 0],
        "hidden once": [1, 1, 1, 0, 1],
        "replaced": [1, 1, 0, 0, 1],
    }
    shown[:, :5] = np.array(list(stories.values())).T
    camera = Microscope(dust=0, fibres=0)
    series = [camera.photograph(rng, (400, 400), xy, np.full(125, 4.5), 120.0 * s) for s in shown]
    rows = rows_at(beads.encode(series), xy[:5])
    assert rows["mapped"].to_list() == [False, True, False, True, True]
    assert rows["batch"][[1, 3]].to_list() == [5, 1]
    assert rows["flag"][[1, 3, 4]].to_list() == ["ok", "ok", "uncertain_batch"]


@pytest.mark.parametrize("optics", [{}, {"look": "dark", "background": 200}], ids=str)
def test_empty_microwells_that_look_like_faint_beads_get_no_batch(optics):
    rng = np.random.default_rng(0)
    sites = 20 + scatter_beads(rng, 400, (285, 285), 5, microwells=True)
    batch = np.r_[np.arange(120) % 3 + 1, np.full(280, 99)]
    camera, radius = Microscope(dust=0, fibres=0, **optics), np.full(400, 4.5)
    series = [
        camera.photograph(rng, (320, 320), sites + k - 3, radius, 35 + 90.0 * (batch <= k))
        for k in (1, 2, 3)
    ]
    assert len(beads.detect(series[0])) > 300
    bead_map = beads.encode(series)
    assert len(bead_map.beads) == 120
    assert rows_at(bead_map, sites[:120])["batch"].to_list() == batch[:120].tolist()


def test_a_long_series_of_small_batches():
    rng = np.random.default_rng(0)
    batch = np.r_[np.ones(6, int), np.repeat(np.arange(1, 31), 3)]
    xy, radius = 15 + scatter_beads(rng, 96, (150, 150), 4), np.full(96, 3.5)
    series = [
        Microscope().photograph(rng, (180, 180), xy, radius, 120.0 * (batch <= k))
        for k in range(1, 31)
    ]
    assert rows_at(beads.encode(series), xy)["batch"].to_list() == batch.tolist()
    series[10], series[11] = series[11], series[10]
    with pytest.raises(InputError, match="image 12"):
        beads.encode(series)


def test_beads_outside_an_earlier_picture_are_in_doubt(well):
    bead_map = beads.encode([well.series[0][:, :300], *well.series[1:]])
    rows = rows_at(bead_map, well.xy).with_columns(true=well.batch)
    unseen = rows.filter(pl.col("x") > 330, pl.col("true") <= 2)
    assert set(unseen["flag"]) == {"uncertain_batch"}
    sure = rows.filter(flag="ok", mapped=True)
    assert (sure["batch"] == sure["true"]).all()
    assert "uncertain" in bead_map.warnings[0]


@pytest.mark.parametrize(
    ("order", "complaint"),
    [
        ([1, 0, 2, 3], "image 1 shows"),
        ([0, 1, 3, 2], "image 3 shows"),
        ([3, 2, 1, 0], "out of order"),
        ([0, 1, 1, 3], "No new bead appears in image 3"),
    ],
)
def test_a_wrong_order_names_the_image(well, order, complaint):
    with pytest.raises(InputError, match=complaint):
        beads.encode([well.series[k] for k in order])


@pytest.mark.parametrize("odd", [0, 2, 3])
def test_another_wells_picture_is_named(well, odd, tmp_path):
    series = list(well.series)
    series[odd] = tmp_path / "stranger.tif"
    tifffile.imwrite(series[odd], bead_well(9, **SMALL).series[odd])
    with pytest.raises(AnalysisError, match=rf"beads in image {odd + 1} \(stranger.tif\) do not"):
        beads.encode(series)


def test_one_picture_is_one_batch(well):
    assert beads.encode(well.series[0]).analytes.rows() == [(1, "batch 1", 60)]


def test_no_pictures_and_blank_pictures_are_refused(well):
    with pytest.raises(InputError, match="No image"):
        beads.encode([])
    with pytest.raises(AnalysisError, match="image 1"):
        beads.encode([np.zeros((64, 64)), well.series[0]])


def test_a_rejected_bead_leaves_the_pattern_and_can_return(well):
    bead_map = beads.encode(well.series[:2])
    x, y = bead_map.beads.filter(flag="ok").select("x", "y").row(0)
    without = beads.apply_edits(bead_map, [beads.JudgeBead(x=x + 1, y=y, accept=False)])
    assert without.table().filter(flag="rejected").select("x", "y").rows() == [(x, y)]
    assert len(without.pattern) == len(bead_map.pattern) - 1
    again = beads.apply_edits(without, [beads.JudgeBead(x=x, y=y, accept=True)])
    assert again.beads.equals(bead_map.beads)

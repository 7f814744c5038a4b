import numpy as np
import pytest
import tifffile

from spotlane import microarray, simulate


@pytest.mark.parametrize("third", [0, 1])
def test_each_dye_of_a_deep_rgb_scan_is_measured(slide, result, measure, tmp_path, third):
    red, green = slide.image
    rgb = np.dstack([red, green // (1 if third else 20), third * red])
    tifffile.imwrite(tmp_path / "scan.tif", rgb)
    read = measure(slide, tmp_path / "scan.tif")
    assert read.channels == ("red", "green", "blue")[: 2 + third]
    assert (read.spots["signal_red"] / result.spots["signal_1"]).median() == pytest.approx(1, 0.02)


def test_a_photograph_is_averaged_and_the_result_says_so(slide, measure):
    grey = 60_000 - slide.image[0] // 2
    read = measure(slide, np.dstack([grey, grey - 900, grey - 2000]), dark=True)
    assert read.channels == ("grey",)
    assert "averaged" in read.warnings[0]


def test_dark_spots_below_zero_are_not_saturated(slide, measure):
    read = measure(slide, -slide.image.astype(np.float32), dark=True, saturation=32767)
    assert read.spots["saturated_1"].max() == 0


def test_a_layout_of_one_block_is_repeated_in_wells_that_stay_apart(tmp_path):
    (tmp_path / "well.gal").write_text(simulate.spotted_slide((1, 1), (6, 6)).gal())
    slide = simulate.spotted_slide((3, 2), (6, 6), dirt=0)
    result = microarray.analyze(slide.image, tmp_path / "well.gal", blocks="3x2")
    names = microarray.read_layout(tmp_path / "well.gal").features["name"].to_list()
    assert result.spots["name"].to_list() == 6 * names
    assert (
        np.abs(result.spots[:, ["x", "y"]] - slide.spots[:, ["x", "y"]]).max() < 0.4 * slide.pitch
    )
    assert result.replicates["block"].to_list() == np.repeat(np.arange(1, 7), 18).tolist()
    assert set(result.replicates["spots"]) == {2}


def test_a_layout_may_have_any_titles(slide, measure, tmp_path):
    (tmp_path / "names.csv").write_text("row,column,name,^x$,*,flag,layout_flag\n1,1,a,1,2,3,4\n")
    result = measure(slide, layout=tmp_path / "names.csv")
    assert result.spots.row(0)[-4:] == ("1", "2", "3", "4")
    assert b'"1"\t"2"\t"3"\t"4"' in microarray.gpr_bytes(result)

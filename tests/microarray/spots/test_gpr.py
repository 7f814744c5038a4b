import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from spotlane import InputError, microarray, simulate

AWKWARD_NAMES = ['TNF-α, "soluble" #2', "5' end", "=1+1", "tab\there"]


def parse(result):
    lines = microarray.gpr_bytes(result).decode().split("\r\n")
    records, columns = map(int, lines[1].split("\t"))
    header = dict(line.strip('"').split("=", 1) for line in lines[2 : 2 + records])
    text = io.StringIO("\n".join(lines[2 + records :]))
    table = pl.read_csv(text, separator="\t", null_values="Error", infer_schema_length=None)
    assert table.width == columns
    return header, table


@pytest.fixture(scope="module")
def awkward(result):
    names = result.layout.features["name"].clone().scatter(range(4), AWKWARD_NAMES)
    features = result.layout.features.with_columns(names, Plate=pl.lit("p1"))
    return replace(result, layout=replace(result.layout, features=features))


def test_columns_follow_genepix_definitions(result):
    header, table = parse(result)
    assert (header["PixelSize"], header["Assumed"], table.width) == ("10", "Wavelengths", 56)
    assert table.select("Block", "Row", "Column").rows() == [*map(tuple, result.grid.address)]
    assert table["X"].to_numpy() == pytest.approx(10 * result.spots["x"].to_numpy() + 5, abs=0.5)
    table = table.filter(pl.col("SNR 532") > 10, pl.col("SNR 635") > 10)
    net = {w: table[f"F{w} Median"] - table[f"B{w}"] for w in (635, 532)}
    ratio = (net[635] / net[532]).to_numpy()
    assert table["F635 Median - B635"].to_list() == net[635].to_list()
    assert table["Ratio of Medians (635/532)"].to_numpy() == pytest.approx(ratio, abs=0.00051)
    assert table["Log Ratio (635/532)"].to_numpy() == pytest.approx(np.log2(ratio), abs=0.00051)
    assert (table["F635 CV"] == 100 * table["F635 SD"] // table["F635 Mean"]).all()
    assert (
        table["F635 Total Intensity"] / table["F Pixels"] - table["F635 Mean"]
    ).abs().max() < 0.51
    assert table["% > B635+2SD"].median() == 100 and table["Rgn R2 (635/532)"].median() > 0.9
    for title in ("Ratio of Means", "Median of Ratios", "Mean of Ratios", "Rgn Ratio"):
        assert np.median(abs(table[f"{title} (635/532)"].to_numpy() / ratio - 1)) < 0.03


def test_flags_become_genepix_codes(result):
    edits = [microarray.FlagSpots(spots=[(1, 1, k)], flag=f) for k, f in ((1, "ok"), (2, "bad"))]
    edited = microarray.apply_edits(result, edits)
    codes = parse(edited)[1]["Flags"]
    assert codes[:2].to_list() == [100, -100]
    for flag, code in {"ok": 0, "absent": -50, "empty": -75}.items():
        assert set(codes[2:].filter(edited.spots["flag"][2:] == flag)) == {code}


def test_units_come_from_options_or_are_named_as_assumed(slide, measure):
    assert parse(measure(slide))[0]["Assumed"] == "PixelSize, Wavelengths"
    header, table = parse(measure(slide, pixel_size=5, wavelengths="700,800"))
    assert (header["Assumed"], header["RatioFormulations"]) == ("", "W1/W2 (700/800)")
    assert table["Dia."].median() == pytest.approx(54, abs=2)
    with pytest.raises(InputError, match="wavelength for each"):
        microarray.gpr_bytes(measure(slide, wavelengths=[635]))


@pytest.mark.parametrize("channels", [1, 3])
def test_dark_spots_and_small_floats_keep_their_signal(measure, channels):
    slide = simulate.spotted_slide((1, 1), (6, 6), channels=channels, dark=True)
    result = measure(slide, slide.image / 65535, dark=True)
    net = parse(result)[1]["F635 Mean - B635"].to_numpy()
    assert net == pytest.approx(result.spots["signal_1"].to_numpy(), abs=2e-4)


def test_a_gpr_reads_back_as_a_layout(awkward, tmp_path):
    (tmp_path / "spots.gpr").write_bytes(microarray.gpr_bytes(awkward))
    layout = microarray.read_layout(tmp_path / "spots.gpr")
    assert layout.features["name"][:4].to_list() == [*AWKWARD_NAMES[:3], "tab here"]
    assert layout.features["id"].to_list() == awkward.spots["id"].to_list()
    assert layout.blocks[3].pitch == pytest.approx((180, 180), abs=5)
    assert parse(awkward)[1].select("Name", "Plate").row(2) == ("'=1+1", "p1")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with limma (r-bioc-limma)")
def test_limma_reads_it(awkward, tmp_path):
    (tmp_path / "spots.gpr").write_bytes(microarray.gpr_bytes(awkward))
    script = (
        'if (!requireNamespace("limma", quietly=TRUE)) quit(status=9);'
        'x <- limma::read.maimages("spots.gpr", source="genepix", wt.fun=limma::wtflags(0));'
        'write.csv(data.frame(id=x$genes$ID, g=c(x$G - x$Gb), w=c(x$weights)), "limma.csv")'
    )
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True)
    if done.returncode == 9:
        pytest.skip("needs limma (r-bioc-limma)")
    assert done.returncode == 0, done.stderr
    theirs, ours = pl.read_csv(tmp_path / "limma.csv"), awkward.spots
    assert theirs["id"].to_list() == ours["id"].to_list()
    assert (theirs["g"] - ours["signal_2"]).abs().median() < 3
    assert ((theirs["w"] == 1) == ours["flag"].is_in(["ok", "saturated"])).all()


@pytest.mark.parametrize(("channels", "expected"), [("2", "532"), ("2,1", "532\t635")])
def test_wavelengths_follow_the_chosen_channels(slide, layout, measure, channels, expected):
    for names in (None, replace(layout, header={"wavelengths": "635\t532"})):
        header, _ = parse(measure(slide, layout=names, channels=channels))
        assert header["Wavelengths"] == expected

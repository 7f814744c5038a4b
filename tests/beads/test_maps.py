import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from spotlane import InputError, beads
from spotlane.beads.analyte_names import analyte_names
from spotlane.io.tables import csv_bytes


def small_map(names=("IL-6", "007", "=blank"), well="B3"):
    table = {
        "x": [1.5, 20.125, 300.0],
        "y": [4.25, 50.0, 6.7501],
        "radius": [4.5, 4.0, 5.0],
        "batch": [1, 2, 3],
        "analyte": names,
        "flag": ["ok", "uncertain_batch", "rejected"],
    }
    return beads.BeadMap(pl.DataFrame(table), well)


def written(path, table):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(csv_bytes(table))
    return path


NAMES = st.text("aZ09µ,;\"'=+-. ", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(names=st.lists(NAMES, min_size=3, max_size=3), well=st.none() | NAMES)
def test_a_map_reads_back_equal(tmp_path, names, well):
    original = small_map(names, well)
    read = beads.read_map(written(tmp_path / "map.csv", original.table()))
    assert_frame_equal(read.beads, original.beads)
    assert read.well == well


def test_a_map_survives_a_spreadsheet(tmp_path):
    original = small_map(("IL-6", "TNF-α", "CRP"))
    text = original.table().reverse().write_csv(separator=";", decimal_comma=True)
    (tmp_path / "german.csv").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with xlsxwriter.Workbook(tmp_path / "map.xlsx") as book:
        original.table().write_excel(book)
    for name in ("german.csv", "map.xlsx"):
        assert_frame_equal(beads.read_map(tmp_path / name).beads.sort("batch"), original.beads)


@pytest.mark.parametrize("dropped", [[], ["radius"]])
def test_a_newer_format_is_named_as_such(tmp_path, dropped):
    table = small_map().table().with_columns(format_version=2).drop(dropped)
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        beads.read_map(written(tmp_path / "map.csv", table))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"batch": 0}, "batch below 1"),
        ({"batch": 1}, "another analyte"),
        ({"radius": -1}, "radius"),
        ({"flag": pl.lit("fine")}, "flag other than"),
        ({"x": 1, "y": 1}, "second row"),
        ({"well": pl.col("analyte")}, "3 wells"),
    ],
)
def test_a_senseless_map_is_refused(tmp_path, change, complaint):
    with pytest.raises(InputError, match=complaint):
        beads.read_map(written(tmp_path / "map.csv", small_map().table().with_columns(**change)))


@settings(max_examples=60)
@given(start=st.integers(0, 160), length=st.integers(0, 30), junk=st.binary(max_size=4))
def test_a_damaged_map_is_read_or_refused(tmp_path, start, length, junk):
    whole = csv_bytes(small_map().table())
    (tmp_path / "map.csv").write_bytes(whole[:start] + junk + whole[start + length :])
    try:
        assert beads.read_map(tmp_path / "map.csv").beads.schema == small_map().beads.schema
    except InputError as error:
        assert "map.csv" in str(error)


def test_a_folder_yields_its_maps_and_nothing_else(tmp_path):
    nameless = small_map(well=None)
    written(tmp_path / "A1" / "map.csv", nameless.table())
    written(tmp_path / "A2.csv", nameless.table())
    written(tmp_path / "other.csv", small_map().table())
    written(tmp_path / "beads.csv", nameless.beads)
    maps = beads.read_maps([tmp_path, tmp_path / "A2.csv"])
    assert [one.name for one in maps] == ["A1", "A2", "B3"]


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no bead map"):
        beads.read_maps(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "analyte\nIL-6\n007\n",
        "IL-6\n007\n",
        "Panel 4\n\nName\nIL-6\n007\n",
        "Target;Batch;Lot\n007;2;x\nIL-6;1;y\n",
        "1,IL-6\n2,007\n",
    ],
)
def test_analyte_tables(tmp_path, text):
    (tmp_path / "names.csv").write_text(text, encoding="utf-8")
    assert analyte_names(tmp_path / "names.csv", 2) == ["IL-6", "007"]


@pytest.mark.parametrize("names", [["a"], ["a", " "], {1: "a", 3: "b"}, ["a", "b", "c"]])
def test_names_must_fit_the_series(names):
    with pytest.raises(InputError):
        analyte_names(names, 2)

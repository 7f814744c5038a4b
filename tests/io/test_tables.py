import gzip

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from spotlane import InputError
from spotlane.io import files
from spotlane.io.tables import Column, csv_bytes, csv_line, read_own_csv, read_table

COLUMNS = {"id": Column(), "name": Column(aliases=("gene",)), "dose": Column(float)}
EXPECTED = [("007", "IL-1ß, µ", 1.5), ("12", "Zürich", 1200.0)]
CLEAN = 'id,name,dose\n007,"IL-1ß, µ",1.5\n12,Zürich,1200\n'


def read(tmp_path, content, columns=COLUMNS, **options):
    (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / "t.csv", columns, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Plate 3, run of Monday\n\n" + CLEAN.replace("\n", "\n,,\n"),
        "sep=;\nID;Gene;Dose (pg/mL)\n007;IL-1ß, µ;1,5\n12;Zürich;1.200\n",
        " Dose \t NAME\tId\t\t\n1,5\tIL-1ß, µ\t007\t\t\n1 200\tZürich\t12\n",
        'id, name, dose\n007, "IL-1ß, µ", 1.5\nid,name,dose\n12, Zürich, "1,200"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content).rows() == EXPECTED


def test_a_workbook_is_searched_for_the_sheet_with_the_titles(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, "Notes")
        sheet = workbook.add_worksheet()
        for row, cells in enumerate([list(COLUMNS), EXPECTED[0], (12, "Zürich", 1200)], 2):
            sheet.write_row(row, 1, cells)
    assert read_table(tmp_path / "t.xlsx", COLUMNS).rows() == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;name;dose\n1;a;1.500\n", "row 2 .* '1.500' could hold a decimal or a thousands mark"),
        ("id,name,dose\n1,a,2\n\n2,b,lots\n", "row 4 .* 'lots' is not a number"),
        ("id,name,dose\n1,a,1,5\n", "Row 2 .* more cells"),
        ("id,name,dose\n1,a,\n", "dose needs a value"),
        ("id,name\n1,a\n", "no column titled 'dose'"),
        ("id,name,dose,Dose\n1,a,2,3\n", "two columns"),
        ("id,name,dose\n", "no rows"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_table_past_the_limit_is_refused_without_unpacking_it(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 1000))


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    table = pl.DataFrame({"=a": ["=1+1", "@x", "-2", "'=b"]})
    assert csv_bytes(table) == b"'=a\n'=1+1\n'@x\n-2\n''=b\n"
    assert csv_line(["+x", None, "a,b"]) == b'\'+x,,"a,b"\n'


TEXT = st.text("=+-@'\",;\t\n aé0α", min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(TEXT, TEXT, st.floats(allow_nan=False, allow_infinity=False)), min_size=1)
)
def test_a_written_table_reads_back_equal(tmp_path, rows):
    table = pl.DataFrame(rows, schema=list(COLUMNS), orient="row")
    assert read(tmp_path, csv_bytes(table)).rows() == rows
    assert read_own_csv(tmp_path / "t.csv").cast({"dose": float}).rows() == rows


@given(st.binary(max_size=40), st.sampled_from([b"", b"PK\x03\x04", b"\x1f\x8b", CLEAN.encode()]))
def test_a_damaged_table_gives_a_table_or_an_input_error(tmp_path, tail, head):
    try:
        assert read(tmp_path, head + tail).columns == list(COLUMNS)
    except InputError as error:
        assert "t.csv" in str(error)

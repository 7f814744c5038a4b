import gzip

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import InputError
from spotlane.microarray import BlockLayout, read_layout

GAL = (
    'ATF\t1.0\n5\t5\n"Type=GenePix ArrayList V1.0"\n"URL=http://example.org/?id=[ID]"\n'
    '"Block1= 500, 700, 90, 3, 180, 2, 170.5"\n"Block2= 5000, 700, 90, 2, 180, 2, 170.5"\n'
    "Block\tColumn\tRow\tName\tID\tPlate\n"
    "1\t1\t1\tIL-6, soluble\t007\tp1\n1\t2\t1\t5 µg\t008\tp1\n"
    "1\t1\t2\tEMPTY\t\t\n2\t2\t2\tx\t9\tp2\n"
)
GAL_FEATURES = [
    (1, 1, 1, "007", "IL-6, soluble", "p1"),
    (1, 1, 2, "008", "5 µg", "p1"),
    (1, 2, 1, "", "EMPTY", None),
    (2, 2, 2, "9", "x", "p2"),
]
NAMES = [(1, 1, 1, "a"), (1, 1, 2, "b"), (1, 2, 1, "c"), (1, 2, 2, "d")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("layouts") / "layout.txt"

    def run(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_layout(path)

    return run


def names(layout):
    return layout.features.select("block", "row", "column", "name").rows()


@pytest.mark.parametrize(
    "content",
    [
        GAL,
        GAL.replace("\n", "\r\r\n").encode("latin-1"),
        GAL.replace("\n", "\t\t\r\n").replace('"', "").encode("utf-16"),
        GAL.replace("ATF\t1.0", "ATF,1").replace("Block1= 500,", "block1 =\t500\t,"),
        gzip.compress(GAL.encode(), mtime=0),
    ],
    ids=["plain", "latin-1", "spreadsheet", "loose", "gzip"],
)
def test_a_gal_reads_the_same_however_it_was_saved(read, content):
    layout = read(content)
    assert layout.features.rows() == GAL_FEATURES
    assert layout.blocks[0] == BlockLayout(1, 2, 3, (500, 700), (180, 170.5), 90)
    assert layout.header["url"] == "http://example.org/?id=[ID]"
    assert layout.printed_features()["id"].to_list() == ["007", "008", "9"]


def test_a_gal_with_hundreds_of_staggered_blocks(read):
    lines = "".join(f'"Block{k}= {k}00, 0, 50, 1, 73.3, 1, 63.5"\n' for k in range(1, 385))
    layout = read(f"ATF\t1.0\n385\t4\nBlockType=3\n{lines}Block\tRow\tColumn\tID\n384\t1\t1\tx\n")
    assert len(layout.blocks) == 384 and layout.blocks[-1].hexagonal


@pytest.mark.parametrize(
    "content",
    [
        "block,row,column,name\n1,1,1,a\n1,1,2,b\n1,2,1,c\n1,2,2,d\n",
        "My slide\n\nCol;Row;Antigen;Note\n1;A;a;\n2;A;b;new\n1;B;c;\n2;B;d;\n",
        "row\tcol\tstuff\n0\t0\ta\n0\t1\tb\n1\t0\tc\n1\t1\td\n",
        "a,b\nc,d\n",
        "Plate 7\n,1,2\nA,a,b\nB,c,d\n\nprinted in May\n",
        ",Row,1,2\n,1,a,b\n,2,c,d\n",
    ],
)
def test_what_people_type(read, content):
    assert names(read(content)) == NAMES


def test_each_labelled_map_of_a_workbook_is_a_block(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "map.xlsx") as book:
        sheet = book.add_worksheet()
        for left in (1, 6):
            for k, row in enumerate([[None, 1, 2, 3], ["A", "a", "b"], ["B", "c", f"d{left}"]]):
                sheet.write_row(2 + k, left, row)
    layout = read_layout(tmp_path / "map.xlsx")
    assert layout.blocks == (BlockLayout(1, 2, 3), BlockLayout(2, 2, 3))
    assert names(layout)[-2:] == [(2, 2, 2, "d6"), (2, 2, 3, "")]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("row,column,name\n1,1,a\n1,1,b\n", "more than once"),
        ("row,column,name\n0,1,a\n1,2,b\n", "only one of row and column"),
        ("row,column,name\ntop,1,a\n", "row called 'top'"),
        ("row,column,this,that\n1,1,a,b\n", "no column titled 'name'"),
        ("row,column,name\n90000,90000,a\n", "limit"),
        ("block,row,name\n1,1,a\n", "no column titled 'column'"),
        ("My slide\na,b\nc,d\n", "unclear"),
        ("1,2\na,b\nc,d\n", "unclear"),
        (",1,2\nA,a,b\nC,c,d\n", "out of order"),
        (",,2,3\nA,a,b,c\nB,d,e,f\n", "unclear"),
        ("A,a,b\nB,c,d\nC,e,f\n", "unclear"),
        ("block,row,column,name\n1,1,1,a\n,1,2,b\n", "without a block number"),
        ("just a note\n", "not a layout"),
        (GAL.replace("90, 3, 180", "90, 1, 180"), "lists positions up to"),
        (GAL.replace("90, 3, 180", "90, 180"), "seven numbers"),
    ],
)
def test_what_could_misplace_a_name_is_refused(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


@settings(max_examples=60)
@given(
    st.sampled_from([GAL, ",1,2\nA,a,b\nB,c,d\n", "row,col,x,y,Dia.\n1,1,5,5,3\n2,2,9,9,3\n"]),
    st.integers(0, len(GAL)),
    st.integers(0, 30),
    st.text('\t\n,"=-019eA.', max_size=4),
)
def test_a_damaged_layout_is_read_or_refused(read, content, start, length, filler):
    start %= len(content)
    try:
        layout = read(content[:start] + filler + content[start + length :])
    except InputError as error:
        assert "layout.txt" in str(error)
    else:
        assert sum(block.rows * block.columns for block in layout.blocks) >= len(layout.features)


def test_genes_that_are_named_like_titles_do_not_change_the_form(tmp_path):
    (tmp_path / "table.csv").write_text("row,column,name,plate\n1,1,dia,p1\n")
    assert read_layout(tmp_path / "table.csv").features["plate"].to_list() == ["p1"]
    (tmp_path / "map.csv").write_text(",1,2\nA,pin,b\nB,c,col\n")
    assert read_layout(tmp_path / "map.csv").features["name"].to_list() == ["pin", "b", "c", "col"]

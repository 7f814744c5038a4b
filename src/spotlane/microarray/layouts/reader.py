"""Reading a layout, whatever its form. The form is told from the content, not the file's name."""

from pathlib import Path

import polars as pl

from spotlane.errors import InputError
from spotlane.io.cells import read_sheets
from spotlane.io.files import PathLike
from spotlane.io.tables import TITLE_ROWS_SEARCHED, Column, read_table, title_key
from spotlane.limits import MAX_POSITIONS, check_limit
from spotlane.microarray.layout import ADDRESS, BlockLayout, Layout
from spotlane.microarray.layouts import atf
from spotlane.microarray.layouts.plate import read_plates, row_number

NAME_TITLES = (
    *("gene", "gene name", "antigen", "protein", "peptide", "antibody", "analyte", "target"),
    *("probe", "sample", "sample name", "spot name", "content", "description"),
)
COLUMNS = {
    "block": Column(int, ("subarray", "subgrid", "pin"), required=False),
    "row": Column(str, ("spot row",)),
    "column": Column(int, ("col", "spot column", "spot col")),
    "id": Column(str, ("probe id", "spot id", "gene id", "sample id", "clone"), required=False),
    "name": Column(str, NAME_TITLES, required=False),
}
MEASURED_CENTRES = {axis: Column(float, required=False) for axis in "xy"}
ADDRESS_TITLES = {title_key(title) for key in ADDRESS for title in (key, *COLUMNS[key].aliases)}


def read_layout(path: PathLike) -> Layout:
    """Read a GAL, a GPR, a table with row, column and name, or a plate-style grid of names.

    Tables and grids can be CSV, TSV or xlsx. Rows may be letters, and counting may start at 0.

    Raises:
        InputError: The file is none of these, or contradicts itself.
    """
    sheets = read_sheets(path)
    header = atf.read_header(sheets[0].rows)
    rows = (row for sheet in sheets for row in sheet.rows[: len(header) + TITLE_ROWS_SEARCHED])
    keyed = (set(map(title_key, row)) for row in rows)
    titles = max(keyed, key=lambda keys: len(keys & ADDRESS_TITLES))
    # A plate map can hold a sample named "Block", but hardly two such names in one row.
    if not header and len(titles & ADDRESS_TITLES) < 2:
        return _assemble(read_plates(sheets, path), header, path)
    results = "dia" in titles or any(w in header.get("type", "") for w in ("Results", "Export"))
    columns = COLUMNS | (MEASURED_CENTRES if results else {})
    table = read_table(path, columns, keep_others=not results)
    if "block" not in table:
        table = table.with_columns(block=pl.lit(1, pl.Int64))
    if table["block"].has_nulls():
        raise InputError(f"{path} has lines without a block number. Fill it in on every line.")
    numbers = {text: row_number(text, path) for text in table["row"].unique(maintain_order=True)}
    table = table.with_columns(pl.col("row").replace_strict(numbers, return_dtype=pl.Int64))
    return _assemble(table, header, path)


def _assemble(table: pl.DataFrame, header: dict[str, str], path: PathLike) -> Layout:
    table, counting_notes = _count_from_one(table, path)
    table, naming_notes = _fill_names(table, path)
    _refuse_repeats(table, path)
    declared = atf.declared_blocks(header, path)
    extents = table.group_by("block").agg(pl.max("row", "column")).sort("block")
    blocks = {n: BlockLayout(n, rows, columns) for n, rows, columns in extents.iter_rows()}
    for number, listed in blocks.items():
        whole = declared.get(number, listed)
        if listed.rows > whole.rows or listed.columns > whole.columns:
            raise InputError(
                f"{path} gives block {number} {whole.rows} rows and {whole.columns} columns, but "
                f"lists positions up to row {listed.rows} and column {listed.columns}. Correct it."
            )
    if table.schema.get("x") == table.schema.get("y") == pl.Float64:
        blocks = atf.measured_blocks(blocks, table)
    blocks |= declared
    positions = sum(block.rows * block.columns for block in blocks.values())
    check_limit(positions, MAX_POSITIONS, f"positions in {path}", "Check its rows and columns.")
    first = [*ADDRESS, "id", "name"]
    return Layout(
        features=table.select(*first, pl.selectors.string().exclude(first)),
        blocks=tuple(blocks[number] for number in sorted(blocks)),
        header=header,
        path=Path(path),
        warnings=(*counting_notes, *naming_notes, *atf.packing_notes(header)),
    )


def _count_from_one(table: pl.DataFrame, path: PathLike) -> tuple[pl.DataFrame, list[str]]:
    notes = []
    inside = table.filter(pl.all_horizontal(pl.col(ADDRESS) >= 0))
    if inside.is_empty():
        raise InputError(f"{path} has only negative rows or columns. Count them from 1.")
    if outside := len(table) - len(inside):  # PamGene's reference spots, beside the array
        notes.append(f"Layout entries with a negative row or column were left out: {outside}.")
    from_zero = [key for key in ADDRESS if inside[key].min() == 0]
    if ("row" in from_zero) != ("column" in from_zero):
        raise InputError(f"{path} counts only one of row and column from 0. Count both from 1.")
    if from_zero:
        notes.append(f"The layout counts {' and '.join(from_zero)} from 0; results count from 1.")
    return inside.with_columns(pl.col(from_zero) + 1), notes


def _fill_names(table: pl.DataFrame, path: PathLike) -> tuple[pl.DataFrame, list[str]]:
    """Give the table both an ID and a name. Where it has one of them, that serves as both."""
    given = [key for key in ("id", "name") if key in table]
    others = table.select(pl.selectors.string()).columns
    if not given and len(others) > 1:
        raise InputError(
            f"{path} has no column titled 'name' or 'id'. Give one of them that title."
        )
    texts = [pl.col(title).fill_null("") for title in given or others] or [pl.lit("")]
    table = table.with_columns(id=texts[0], name=texts[-1])
    if table.select((pl.col("id") + pl.col("name") == "").all()).item():
        address = pl.concat_str(ADDRESS, separator="-")
        return table.with_columns(id=address), ["The layout has no names, so IDs are addresses."]
    return table, []


def _refuse_repeats(table: pl.DataFrame, path: PathLike) -> None:
    repeated = table.select(ADDRESS).is_duplicated()
    if repeated.any():
        block, row, column = table.filter(repeated).select(ADDRESS).row(0)
        raise InputError(
            f"{path} lists block {block}, row {row}, column {column} more than once. "
            "Give each position one line, and number the blocks in a column titled 'block'."
        )

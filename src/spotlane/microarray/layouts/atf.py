"""The header of a GAL or GPR (Axon text format), and the block geometry that those files hold."""

import math
import re
from dataclasses import replace

import numpy as np
import polars as pl

from spotlane.errors import InputError
from spotlane.io.files import PathLike
from spotlane.io.tables import title_key
from spotlane.microarray.layout import BlockLayout

RECORD = re.compile(r'"?([^=\t]+?)\s*=(.*)', re.DOTALL)
# Rows that alternate by more than this share of a pitch are orange-packed.
LEAST_STAGGER = 0.25


def read_header(rows: list[list[str]]) -> dict[str, str]:
    """The `Key=Value` records above the titles, keys in lower case; none if the file is no ATF.

    The count of records on the second line is often wrong, so it is not used.
    """
    filled = filter(None, rows)
    if not any(cell.upper().startswith("ATF") and len(cell) < 9 for cell in next(filled)[:1]):
        return {}
    header = {"type": ""}
    for row in filled:
        if {"row", "column"} <= set(map(title_key, row)):
            break
        if record := RECORD.match("\t".join(row)):
            header[record[1].lower()] = record[2].strip('" \t')
    return header


def declared_blocks(header: dict[str, str], path: PathLike) -> dict[int, BlockLayout]:
    """The blocks of a GAL's lines "Block1= x, y, diameter, columns, x pitch, rows, y pitch"."""
    hexagonal = header.get("blocktype", "") not in ("", "0")
    blocks = {}
    for key, text in header.items():
        if not (number := re.fullmatch(r"block\s*(\d{1,9})", key)):
            continue
        try:
            values = [float(value) for value in re.split(r"[,;\s]+", text.strip(",; "))]
            x, y, diameter, columns, across, rows, down = values
            if not all(map(math.isfinite, values)) or min(rows, columns) < 1:
                raise ValueError
        except ValueError:
            raise InputError(
                f"In {path}, the line for {key} should hold seven numbers: x, y, diameter, "
                f"columns, x pitch, rows, y pitch. It holds {text!r:.80}."
            ) from None
        pitch = (across, down) if min(across, down) > 0 else None
        blocks[int(number[1])] = BlockLayout(
            int(number[1]), int(rows), int(columns), (x, y), pitch, diameter or None, hexagonal
        )
    return blocks


def packing_notes(header: dict[str, str]) -> list[str]:
    """A warning for the block types whose geometry is not published. Type 3 is Agilent's."""
    if header.get("blocktype", "") in ("", "0", "3"):
        return []
    return ["The layout's blocks are orange-packed. Check on the overlay that rows run as meant."]


def measured_blocks(blocks: dict[int, BlockLayout], table: pl.DataFrame) -> dict[int, BlockLayout]:
    """Add the origins and pitches that the X and Y of a GPR imply."""
    measured = dict(blocks)
    for (number,), spots in table.drop_nulls(["x", "y"]).group_by("block"):
        row, column = (spots[key].to_numpy() - 1 for key in ("row", "column"))
        design = np.column_stack([np.ones(len(row)), column, row, row % 2])
        terms, _, rank, _ = np.linalg.lstsq(design, spots.select("x", "y").to_numpy())
        (x, y), (across, _), (_, down), (stagger, _) = terms.tolist()
        if rank == design.shape[1] and min(across, down) > 0:
            hexagonal = abs(stagger) > LEAST_STAGGER * across
            measured[number] = replace(
                blocks[number], origin=(x, y), pitch=(across, down), hexagonal=hexagonal
            )
    return measured

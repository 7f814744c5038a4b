"""The labelling screen of Ghosh et al. (2012): a person's verdicts on doubtful bead candidates."""

from pathlib import Path
from typing import Literal, cast

import numpy as np
import polars as pl

from spotlane import beads
from spotlane.errors import InputError
from spotlane.io.files import hash_if_present
from spotlane.io.folder import replace_file
from spotlane.io.images import Image, read_image
from spotlane.io.tables import Column, csv_bytes, read_table
from spotlane.report.packing import Outline
from spotlane.runs import Run
from spotlane.settings import ImageSettings

LABELS = "labels.csv"
BEAD_ASSAYS = ("beads-encode", "beads-decode")
Label = Literal["bead", "other"]
COLUMNS = {
    **dict.fromkeys(["x", "y", "radius"], Column(float)),
    **dict.fromkeys(["label", "labelled_by"], Column(allow_empty=True)),
}
# A saved table is of this image if most of its rows lie within this many pixels of a candidate.
SAME_PLACE = 1.0


class Labelling:
    """The table that `beads train` reads, kept in the run's folder and written at each verdict."""

    def __init__(self, run: Run) -> None:
        """Find the candidates of a bead run's last image, or go on with its saved table."""
        self._path = run.folder / LABELS
        fields = set(beads.DetectionSettings.model_fields) - {"channels"}  # already chosen
        self._found = beads.candidates(bead_image(run), **run.settings.model_dump(include=fields))
        self._read()

    def _read(self) -> None:
        on_disk = hash_if_present(self._path)
        self._table = _resume(self._path, self._found) if on_disk else self._found
        self._on_disk = on_disk  # last, so that a table that cannot be read is not overwritten

    def describe(self) -> Outline:
        """The candidates that are a person's to label, with the labels given so far."""
        if hash_if_present(self._path) != self._on_disk:
            self._read()
        table = self._table.with_row_index("candidate")
        doubtful = table.filter(pl.col("labelled_by").ne_missing("model"))
        return {
            "candidates": doubtful.select("candidate", "x", "y", "radius", "label").to_dicts(),
            "obvious": table.height - doubtful.height,
            "path": str(self._path),
        }

    def label(self, candidate: int, label: Label | None) -> None:
        """Give a row of the table a label, or take it away, and save the table."""
        if hash_if_present(self._path) != self._on_disk:
            raise InputError(f"Another program has changed {self._path}. Reload this page.")
        if not 0 <= candidate < self._table.height:
            raise InputError(f"There is no candidate {candidate}. Reload this page.")
        chosen = pl.when(pl.int_range(pl.len()) == candidate)
        table = self._table.with_columns(
            label=chosen.then(pl.lit(label, pl.String)).otherwise("label"),
            labelled_by=chosen.then(pl.lit(label and "person", pl.String)).otherwise("labelled_by"),
        )
        replace_file(self._path, csv_bytes(table))
        self._table, self._on_disk = table, hash_if_present(self._path)


def bead_image(run: Run) -> Image:
    """The picture that a bead run shows. It is there to be labelled even if the run declined."""
    if run.assay not in BEAD_ASSAYS:
        raise InputError("Only the picture of a bead array has candidates to label.")
    if run.result is not None:
        return cast("Image", run.result.image)
    paths = run.job.paths
    source = paths["images"][-1] if "images" in paths else paths["image"]
    return read_image(source, cast("ImageSettings", run.settings))


def _resume(path: Path, candidates: pl.DataFrame) -> pl.DataFrame:
    """A saved table as it stands, with any columns that a person has added."""
    from scipy.spatial import KDTree  # slow to import, and only this needs it

    saved = read_table(path, COLUMNS, keep_others=True)
    distance = KDTree(candidates["x", "y"].to_numpy()).query(saved["x", "y"].to_numpy())[0]
    if np.median(distance) > SAME_PLACE:
        raise InputError(f"{path} holds the labels of another image. Move it away to label this.")
    return saved

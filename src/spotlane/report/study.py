"""The report of a batch: its samples, ranked by how much they need a look."""

from collections.abc import Sequence

import polars as pl

from spotlane.io.folder import REPORT
from spotlane.report.page import Histogram, Page, Table
from spotlane.report.wording import counted

# A few flagged rows are normal in any assay; past this share, a person should see the image.
DOUBTFUL_SHARE = 0.1
FLAGS = {
    "ok": "Nothing calls for a look.",
    "failed": "The sample has no result. Its message says why.",
    "doubtful": f"More than {DOUBTFUL_SHARE:.0%} of the rows in one of its tables are flagged.",
    "warning": "The analysis has a warning about the sample.",
}
SAMPLE_FLAG = (
    pl.when(pl.col("status") == "failed")
    .then(pl.lit("failed"))
    .when(pl.col("doubtful_share") > DOUBTFUL_SHARE)
    .then(pl.lit("doubtful"))
    .when(pl.col("warnings") > 0)
    .then(pl.lit("warning"))
    .otherwise(pl.lit("ok"))
    .alias("flag")
)


def build_page(name: str, summary: pl.DataFrame, reports: Sequence[bool]) -> Page:
    """The page for a study's summary table; `reports` says which samples have one of their own."""
    link = pl.when(pl.Series(reports, dtype=pl.Boolean)).then(pl.col("folder") + f"/{REPORT}")
    ranked = (
        summary.with_columns(folder=link)
        .select("sample", SAMPLE_FLAG, pl.exclude("sample"))
        .sort(
            pl.col("flag").replace_strict({"failed": 0, "doubtful": 1, "warning": 2, "ok": 3}),
            -pl.col("doubtful_share"),
            maintain_order=True,
        )
        .drop("status", "warnings")
    )
    counts = {key: int((ranked["flag"] == key).sum()) for key in FLAGS}
    links = {"sample": ranked["folder"].to_list()}
    shares = Histogram(
        title="Flagged rows per sample",
        values=100 * ranked["doubtful_share"].drop_nulls().to_numpy(),
        x_label="% of rows",
    )
    return Page(
        title=name,
        summary=[
            f"{counted(len(ranked), 'sample')}: {counts['ok']:,} ok, "
            f"{counts['doubtful'] + counts['warning']:,} to look at, {counts['failed']:,} failed."
        ],
        tables=[Table("Samples", ranked.drop("folder"), links=links)],
        figures=lambda: [shares],
        flags=FLAGS,
    )

import base64
import json
import re
import struct

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotlane.report import render_html
from spotlane.report.page import (
    Chart,
    Circles,
    Histogram,
    Labels,
    Lines,
    Page,
    Picture,
    Series,
    Table,
)

MARKUP = "</script></title><script>alert(1)</script>$data"


def read_back(page):
    """The outline in a page's report, read as the format's description says."""
    packed = base64.b64decode(re.search(rb'id="data">([^<]*)<', render_html(page))[1])
    (length,) = struct.unpack_from("<I", packed)
    start = -(-(4 + length) // 8) * 8

    def revive(value):
        if "$array" not in value:
            return value
        dtype, offset, size = value["$array"]
        return np.frombuffer(packed, dtype, size, start + offset)

    return json.loads(packed[4 : 4 + length], object_hook=revive)


def columns_of(rows, **options):
    return read_back(Page(title="", tables=[Table("T", rows, **options)]))["tables"][0]["columns"]


def test_text_never_becomes_markup():
    page = Page(
        title=MARKUP,
        summary=[MARKUP],
        warnings=[MARKUP],
        image=Picture(np.eye(4)[None], [MARKUP]),
        layers=[Labels(name=MARKUP, xy=[[1, 1]], text=[MARKUP])],
        tables=[Table(MARKUP, pl.DataFrame({MARKUP: [MARKUP]}))],
    )
    assert b"<script>alert" not in render_html(page)
    assert read_back(page)["tables"][0]["columns"][0]["texts"] == [MARKUP]


def test_the_report_names_nothing_outside_itself():
    html = render_html(Page(title="a")).decode()
    assert re.findall(r'(?:src|href)="([^"]*)"', html) == ["data:,"]
    assert "default-src 'none'" in html


@given(st.lists(st.tuples(st.none() | st.text(), st.none() | st.integers(-(2**53), 2**53))))
def test_names_and_whole_numbers_read_back_exactly(rows):
    table = pl.DataFrame(rows, {"name": pl.String, "count": pl.Int64}, orient="row")
    names, counts = columns_of(table)
    assert [names["texts"][code] for code in names["values"]] == [name or "" for name, _ in rows]
    assert [None if np.isnan(n) else int(n) for n in counts["values"]] == [n for _, n in rows]


@pytest.mark.parametrize("path", ["javascript:alert(1)", "//host/a", "a b#1/report.html"])
def test_a_link_is_always_a_relative_path(path):
    (column,) = columns_of(pl.DataFrame({"sample": ["a", "b"]}), links={"sample": [path, None]})
    assert re.fullmatch(r"\./[\w%./]+", column["links"][0])
    assert column["links"][1] is None


def test_layers_take_arrays_in_any_form():
    layers = [
        Circles(name="c", xy=[(1, 2), (3, 4)], radius=5),
        Lines(name="l", points=[np.zeros((3, 2)), np.ones((2, 2))]),
        Lines(name="none", points=[]),
    ]
    circles, lines, empty = read_back(Page(title="", layers=layers))["layers"]
    assert circles["radius"].tolist() == [5, 5]
    assert lines["starts"].tolist() == [0, 3, 5]
    assert empty["starts"].tolist() == [0]


def test_series_that_share_an_array_store_it_once():
    x = np.arange(50_000)

    def size(count):
        chart = Chart(title="", series=[Series(x, x)] * count)
        return len(render_html(Page(title="", figures=lambda: [chart])))

    assert size(20) - size(1) < x.size


@pytest.mark.parametrize("values", [[1, 2, 2, np.nan, np.inf], [3e30] * 3, [np.nan], []])
def test_a_histogram_counts_every_finite_value(values):
    page = Page(title="", figures=lambda: [Histogram(title="", values=values)])
    series = read_back(page)["figures"][0]["series"]
    assert sum(bars["y"].sum() for bars in series) == np.isfinite(values).sum()

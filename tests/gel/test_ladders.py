"""Ladders by name, as sizes and from files."""

import numpy as np
import pytest

from spotlane import InputError, gel


@pytest.mark.parametrize("ladder", gel.LADDERS.values(), ids=gel.LADDERS)
def test_catalogue_is_consistent(ladder):
    assert (np.diff(ladder.sizes) < 0).all()
    assert set(ladder.anomalous) <= set(ladder.sizes)
    if ladder.masses:
        assert sum(ladder.masses) == pytest.approx(ladder.load, rel=0.005)


def test_lambda_fragments_add_up_to_its_genome():
    assert sum(gel.LADDERS["lambda-hindiii"].sizes) == 48502


@pytest.mark.parametrize("name", ["NEB 1 kb Plus", "neb_1kb+", "Neb-1KB-plus"])
def test_names_may_be_spelt_freely(name):
    assert gel.read_ladder(name).name == "neb-1kb-plus"


@pytest.mark.parametrize(
    "given", ["100, 500,200", "500 200 100", [200, 100, 500], np.array([1, 2, 5]) * 100]
)
def test_sizes_come_in_any_order_and_form(given):
    assert gel.read_ladder(given).sizes == (500, 200, 100)


@pytest.mark.parametrize(
    "typed",
    [
        *("10,000, 8,000, 500", "10,000,8000,500", "1,500,900,800", "23,130 9416 564"),
        *("10 000, 1 500, 500", "1.500, 1.200, 900", "0.5;1;1,5", "0,7 2 3,5", "100,5;200;300"),
    ],
)
def test_thousands_marks_and_decimal_commas_are_not_misread(typed):
    with pytest.raises(InputError, match="more than one way"):
        gel.read_ladder(typed)


@pytest.mark.parametrize("ladder", gel.LADDERS.values(), ids=gel.LADDERS)
def test_any_real_ladder_can_be_typed(ladder):
    for separator, unit, way in [(",", 1, 1), (", ", 1, -1), (";", 1000, 1), (" ", 1000, -1)]:
        sizes = tuple(size / unit for size in ladder.sizes)
        assert gel.read_ladder(separator.join(f"{size:g}" for size in sizes[::way])).sizes == sizes


def test_a_table_gives_sizes_and_masses(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("Size (bp);ng\n100;10\n500;50,5\n200;20\n")
    assert gel.read_ladder(str(path)) == gel.Ladder("mine", (500, 200, 100), masses=(50.5, 20, 10))


def test_masses_follow_the_load():
    assert gel.LADDERS["neb-1kb"].masses_at(250)[5] == 62.5


def test_a_misspelt_name_gets_suggestions():
    with pytest.raises(InputError, match="generuler-1kb"):
        gel.read_ladder("genruler 1kb")


@pytest.mark.parametrize(
    "given",
    [
        "",
        "100,200",
        "1,000, 2,000, 3,000",
        "1.2.3,4,5",
        [1.5, 1.2, 900, 800],
        [100, 100, 200],
        [1, -2, 3],
        [1, 2, np.nan],
        5,
        "missing.csv",
        range(1, 500),
    ],
)
def test_nonsense_is_refused(given):
    with pytest.raises(InputError):
        gel.read_ladder(given)

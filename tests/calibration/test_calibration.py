import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.optimize import least_squares

from spotlane import InputError, simulate
from spotlane.calibration import Curve, Flag, calibrate
from spotlane.calibration.curves import fit_curve
from spotlane.io.tables import csv_bytes
from spotlane.report import render_html
from spotlane.report.calibration import build_page

PLATE = simulate.assay_plate(0).signals
ROLE, SAMPLE, SIGNAL = pl.col("role"), pl.col("sample"), pl.col("signal")


def quantified(result):
    good = result.concentrations.filter(role="unknown", flag="ok")
    return good.with_columns(error=(pl.col("concentration") / pl.col("truth") - 1).abs())


def changed(table, where, **values):
    return table.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def line(*unknowns):
    """Exact standards on signal = 10 + 2 x from 1 to 16, then unknown signals."""
    known = [0, 1, 2, 4, 8, 16]
    return pl.DataFrame(
        {
            "sample": [str(n) for n in range(len(known) + len(unknowns))],
            "analyte": "a",
            "concentration": known + [None] * len(unknowns),
            "signal": [10.0 + 2 * x for x in known] + list(unknowns),
        }
    )


@pytest.mark.parametrize("competitive", [False, True])
def test_exact_standards_give_back_their_curve(competitive):
    plate = simulate.assay_plate(1, cv=0, noise=0, asymmetric=True, competitive=competitive)
    result = calibrate(plate.signals)
    assert_frame_equal(result.curves.select(plate.curves.columns), plate.curves, rel_tol=1e-3)
    assert quantified(result)["error"].max() < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_fit_is_as_good_as_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    x, truth = np.geomspace(1, 1e4, 12), [20, 9000, 300, 1.2, 0.7]
    y = Curve("5pl", *truth).signal(x) * rng.normal(1, 0.05, len(x))
    oracle = least_squares(lambda p: Curve("5pl", *p).signal(x) / y - 1, truth, x_scale=truth)
    misses = fit_curve("5pl", x, y, y**-2).signal(x) / y - 1
    assert misses @ misses / 2 == pytest.approx(oracle.cost, rel=1e-3)


def test_gradients_agree_with_differences():
    x, logs = np.array([0, 3, 50, 900.0]), np.log([40, 1.4, 0.6])
    curve = Curve("5pl", 5, 100, *np.exp(logs))
    for k, step in enumerate(1e-6 * np.eye(3)):
        change = Curve("5pl", 5, 100, *np.exp(logs + step)).signal(x) - curve.signal(x)
        assert curve.gradients(x)[:, 2 + k] == pytest.approx(change / 1e-6, abs=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"competitive": True}, {"asymmetric": True}, {"replicates": 1}]
)
def test_noisy_plates_are_read_accurately_with_honest_errors(options):
    result = calibrate(simulate.assay_plate(2, analytes=40, samples=40, **options).signals)
    good = quantified(result)
    assert (result.curves["flag"] == "ok").mean() >= 0.95
    assert len(good) > 600
    assert good["error"].median() < 0.05
    assert 0.92 < (100 * good["error"] < 2 * good["cv"]).mean() < 0.99


def test_nothing_is_extrapolated():
    result = calibrate(line(5.0, 11.0, 20.0, 42.0, 43.0, None))
    rows = result.concentrations.tail(6)
    assert result.curves["model", "zero", "span"].row(0) == (
        "linear",
        pytest.approx(10),
        pytest.approx(2),
    )
    assert list(rows["flag"]) == [
        "below_lod",
        "below_range",
        "ok",
        "ok",
        "above_range",
        "no_signal",
    ]
    assert list(rows["concentration"].round(6)) == [None, None, 5, 16, None, None]
    assert list(rows["limit"][1:]) == [1, None, None, 16, None]


def test_the_detection_limit_is_three_deviations_of_the_blanks():
    blanks = pl.DataFrame({"sample": "b", "analyte": "a", "concentration": 0, "signal": [9.0, 11]})
    result = calibrate(pl.concat([line(), blanks], how="vertical_relaxed"), weighting="none")
    assert result.curves["lod"][0] == pytest.approx(3 * np.std([9, 10, 11], ddof=1) / 2)


@pytest.mark.parametrize("typed", ["10", "1:10", "1/10", "10x", "10-fold", "10,0"])
def test_dilutions_are_undone_however_they_are_typed(typed):
    table = line(20.0).with_columns(pl.Series("Dilution factor", [None] * 6 + [typed]))
    assert calibrate(table).concentrations["concentration"][-1] == pytest.approx(50)


def test_a_standards_dilution_makes_a_series_of_one_stock():
    table = line(20.0).with_columns(
        concentration=pl.Series([0, 16, 16, 16, 16, 16, None]),
        dilution=pl.Series([1, 16, 8, 4, 2, 1, 1]),
    )
    assert calibrate(table).concentrations["concentration"][-1] == pytest.approx(5)


@pytest.mark.parametrize("replicates", [1, 2])
def test_a_hook_is_caught_and_no_value_is_called_ok(replicates):
    result = calibrate(simulate.assay_plate(3, hook=6000, replicates=replicates).signals)
    assert set(result.curves["flag"]) == {"hook"}
    assert set(result.standards.filter(nominal=10_000)["flag"]) == {"hook"}
    assert {"hook", "hook_risk"} <= set(result.concentrations["flag"])
    assert quantified(result).is_empty()
    assert result.concentrations.filter(flag="hook")["concentration"].count() == 0


def test_a_slight_but_clear_fall_is_a_hook():
    top = pl.DataFrame({"sample": "top", "analyte": "a", "concentration": 32, "signal": 39.5})
    table = pl.concat([line(20.0), top], how="vertical_relaxed")
    result = calibrate(pl.concat([table.with_columns(SIGNAL * gain) for gain in (0.99, 1.01)]))
    assert set(result.concentrations.filter(role="unknown")["flag"]) == {"hook_risk"}


def test_a_mispipetted_standard_is_left_out():
    table = changed(PLATE, SAMPLE == "standard 7", signal=SIGNAL * 0.4)
    result = calibrate(table)
    assert list(result.standards.filter(flag="outlier")["sample"]) == ["standard 7"] * 3
    assert quantified(result)["error"].median() < 0.06
    assert calibrate(table, keep_outliers=True).standards["used"].all()


def test_flags_of_the_signals_carry_over():
    flags = {"standard 1": "saturated", "blank 17": "absent", "sample 19": "saturated"}
    sound = quantified(calibrate(PLATE)).filter(SAMPLE != "sample 19").row(0, named=True)
    flags[sound["sample"]] = "dirty"
    result = calibrate(PLATE.with_columns(flag=SAMPLE.replace_strict(flags, default="ok")))
    assert set(result.standards.filter(~pl.col("used"))["sample"]) == {"standard 1"}
    rows = result.concentrations.filter(analyte=sound["analyte"])
    assert rows.filter(sample="sample 19")["flag", "concentration"].row(0) == ("saturated", None)
    assert rows.filter(sample=sound["sample"])["flag"][0] == "doubtful_signal"


@pytest.mark.parametrize(
    ("fault", "flag"),
    [
        ({"signal": pl.lit(7.0)}, "no_response"),
        ({"signal": 100 + (SIGNAL * 1e3).sin()}, "no_response"),
        ({"signal": pl.lit(None)}, "too_few_standards"),
        ({"concentration": pl.col("concentration").clip(0, 1)}, "too_few_standards"),
    ],
)
def test_a_failed_analyte_costs_only_itself(fault, flag):
    result = calibrate(changed(PLATE, pl.col("analyte") == "analyte 2", **fault))
    assert list(result.curves["flag"]) == ["ok", flag, "ok"]
    assert result.concentrations.filter(analyte="analyte 2")["concentration"].count() == 0
    assert "analyte 2" in result.warnings[0]
    assert b"Concentrations" in render_html(build_page(result))


def test_a_line_through_a_bent_response_is_read_only_where_it_holds():
    good = quantified(calibrate(PLATE, curve="linear"))
    assert (good["truth"] / good["dilution"] < 3000).all()


def test_a_table_of_standards_gives_each_analyte_its_own_concentrations():
    factor = pl.col("analyte").str.tail(1).cast(int)
    standards = PLATE.filter(role="standard").with_columns(pl.col("concentration") * factor)
    bare = PLATE.drop("concentration").with_columns(role=pl.when(ROLE == "blank").then(ROLE))
    expected = calibrate(PLATE).concentrations.select(pl.col("concentration") * factor)
    found = calibrate(bare, standards).concentrations.select("concentration")
    assert_frame_equal(found, expected, rel_tol=1e-4)


@pytest.mark.parametrize(
    ("column", "options"), [("channel", {}), ("Plate", {"curve_per": "plate"})]
)
def test_channels_and_plates_have_curves_of_their_own(column, options):
    halves = [PLATE.with_columns(SIGNAL * n, pl.lit(n).alias(column)) for n in (1, 3)]
    result = calibrate(pl.concat(halves), **options)
    found = result.concentrations.select("concentration")
    assert len(result.curves) == 6
    assert_frame_equal(found[: len(PLATE)], found[len(PLATE) :], rel_tol=1e-4)


def test_a_spreadsheets_file_reads_like_the_table(tmp_path):
    text = csv_bytes(PLATE.rename({"concentration": "Conc (pg/mL)", "role": "Sample Type"}))
    path = tmp_path / "signals.csv"
    path.write_bytes(b"Plate 7\n\n" + text.replace(b",", b";").replace(b".", b",").title())
    found, expected = (
        calibrate(one).concentrations["concentration", "flag"] for one in (path, PLATE)
    )
    assert_frame_equal(found, expected, rel_tol=1e-3)


def test_a_batch_carries_decimal_commas_beside_signals_with_points(tmp_path):
    typed = pl.col("concentration", "dilution").cast(pl.String).str.replace(r"\.", ",")
    path = tmp_path / "signals.csv"
    path.write_bytes(csv_bytes(PLATE.with_columns(typed)))
    found, expected = (
        calibrate(one).concentrations["concentration", "flag"] for one in (path, PLATE)
    )
    assert_frame_equal(found, expected)


@pytest.mark.parametrize("typed", ["Std A", "STANDARD_07", "cal-3", "Calibrators"])
def test_standards_are_known_however_they_are_numbered(typed):
    table = changed(PLATE, ROLE == "standard", role=pl.lit(typed))
    assert calibrate(table).curves.equals(calibrate(PLATE).curves)


def test_a_table_of_standards_serves_each_set_of_beads_of_an_analyte():
    sets = [line(20.0).with_columns(analyte=pl.lit(f"a [{batch}]")) for batch in (1, 4)]
    result = calibrate(pl.concat(sets).drop("concentration"), line())
    found = result.concentrations.filter(role="unknown")["concentration"]
    assert found.to_list() == pytest.approx([5, 5])


@settings(max_examples=15)
@given(st.floats(-6, 6), st.floats(-9, 9), st.integers(0, 99))
def test_units_and_row_order_do_not_matter(gain, unit, seed):
    order = np.random.default_rng(seed).permutation(len(PLATE))
    table = PLATE[order].with_columns(SIGNAL * 10**gain, pl.col("concentration") * 10**unit)
    found = calibrate(table).concentrations.select(pl.col("concentration") / 10**unit, "flag")
    expected = calibrate(PLATE).concentrations[order].select(found.columns)
    assert_frame_equal(found, expected, rel_tol=1e-3)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([None, 0, 1, 3, 10, 30, 100, 1e4]), st.integers(-5, 300)),
        max_size=20,
    ),
    st.sampled_from(["auto", "none", "1/y", "1/y2"]),
)
def test_any_numbers_give_values_in_range_or_flags(rows, weighting):
    table = pl.DataFrame([(1, 1), *rows], {"concentration": float, "signal": float}, orient="row")
    result = calibrate(table.with_columns(sample=1, analyte=1), weighting=weighting)
    values = result.concentrations["concentration"].drop_nulls()
    assert values.is_between(1 - 1e-5, table["concentration"].max() * (1 + 1e-5)).all()
    assert result.concentrations.filter(flag="ok")["concentration"].null_count() == 0


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (PLATE.drop("signal"), {}, "needs a column 'signal'"),
        (PLATE.clear(), {}, "no rows"),
        (PLATE.with_columns(role=pl.lit("sample")), {}, "No sample is a standard"),
        (PLATE.with_columns(dilution=0.1), {}, "Write 10"),
        (PLATE.with_columns(concentration=-1), {}, "negative"),
        (PLATE.with_columns(concentration=pl.lit("5 ng")), {}, "'5 ng'"),
        (PLATE.with_columns(concentration=pl.lit("1,500")), {}, "thousands"),
        (PLATE.with_columns(dilution=pl.lit("1:1.000")), {}, "thousands"),
        (PLATE.with_columns(ROLE.replace("blank", "Blnak")), {}, "Write 'blank'"),
        (changed(PLATE, SAMPLE == "standard 1", role=pl.lit("standrad")), {}, "'standrad'"),
        (changed(PLATE, SAMPLE == "standard 3", role=pl.lit("blank")), {}, "is a blank, but"),
        (PLATE.with_columns(model=1), {"curve_per": "model"}, "Rename yours"),
        (PLATE, {"curve_per": "day"}, "no column 'day'"),
        (PLATE, {"curve": "cubic"}, "curve"),
        (PLATE, {"standards": line()}, "Check the names"),
        (PLATE, {"standards": line().with_columns(sample=1)}, "two concentrations"),
    ],
)
def test_bad_input_says_what_to_do(table, options, words):
    with pytest.raises(InputError, match=words):
        calibrate(table, **options)


def test_the_report_plots_every_analyte_and_explains_every_flag():
    page = build_page(calibrate(PLATE))
    charts = next(iter(page.figures())).charts
    assert [chart.title for chart in charts] == ["analyte 1", "analyte 2", "analyte 3"]
    assert set(charts[0].x_marks) == {"LOD", "LLOQ", "ULOQ"}
    assert set(page.flags) == set(Flag)
    assert b"Concentrations" in render_html(page)

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.svm import SVC

from spotlane import InputError, beads, simulate
from spotlane.beads.detection.regions import FEATURES
from spotlane.beads.detection.svm import standardised
from spotlane.io.tables import csv_bytes
from spotlane.report.training import build_page

# The lab's beads are the dim ones. To the shipped model, the bright ones are beads as well.
DIM = 300


def field(seed):
    return simulate.bead_field(seed, beads=110, level=100, level_range=9, bits=16, dust=300)


def truth(table, scene):
    """Whether each row lies on a bead, and that bead's level."""
    distance, nearest = KDTree(scene.xy).query(table.select("x", "y").to_numpy())
    return distance < 3, scene.level[nearest]


@cache
def labelled(detector="rings"):
    tables = []
    for scene in map(field, (0, 1)):
        table = beads.candidates(scene.image, detector=detector)
        bead, level = truth(table, scene)
        label = np.where(bead, "bead", "other")
        tables.append(table.with_columns(label=label, batch=1 + (level > DIM), labelled_by=None))
    return pl.concat(tables)


@cache
def trained():
    return beads.train(labelled(), folds=3)


@pytest.mark.parametrize("detector", ["rings", "ghosh"])
def test_obvious_candidates_are_labelled_rightly_and_the_doubtful_come_first(detector):
    scene = simulate.bead_field(4, beads=100, dust=300)
    table = beads.candidates(scene.image, detector=detector)
    bead, label = truth(table, scene)[0], table["label"].fill_null("").to_numpy()
    assert bead[label == "bead"].all()
    assert bead[label == "other"].mean() < 0.05
    assert (label == "bead").sum() > 0.6 * bead.sum()
    assert (label[: (label == "").sum()] == "").all()
    assert (table["labelled_by"].is_null() == table["label"].is_null()).all()


def test_nothing_is_obvious_in_a_blank_picture():
    assert beads.candidates(np.zeros((50, 50))).is_empty()
    noise = np.random.default_rng(0).poisson(99, (99, 99))
    assert beads.candidates(noise)["label"].count() == 0


@pytest.mark.parametrize("detector", ["rings", "ghosh"])
def test_training_reports_the_papers_four_measures(detector):
    training = beads.train(labelled(detector))
    assert training.model.detector == detector
    assert list(training.scores["measure"]) == [
        "sensitivity",
        "specificity",
        "accuracy",
        "precision",
    ]
    assert training.scores["mean"].min() > 0.85
    assert "10 folds" in build_page(training).summary[1]


def test_scores_come_from_held_out_candidates():
    shuffled = labelled().with_columns(pl.col("label").shuffle(seed=0))
    sensitivity, specificity = beads.train(shuffled, folds=3).scores["mean"][:2]
    assert sensitivity + specificity < 1.15


def test_a_labs_model_finds_what_the_lab_calls_a_bead(tmp_path):
    dim_only = pl.when(pl.col("batch") == 1).then("label").otherwise(pl.lit("Other"))
    (tmp_path / "labels.csv").write_bytes(csv_bytes(labelled().with_columns(label=dim_only)))
    model = beads.train(tmp_path / "labels.csv", folds=2).model
    (tmp_path / "model.json").write_text(model.to_json())
    assert beads.read_model(tmp_path / "model.json") == model

    scene = field(2)
    bead, level = truth(beads.detect(scene.image, model=tmp_path / "model.json"), scene)
    assert (bead & (level < 1.2 * DIM)).mean() > 0.9
    assert len(bead) > 0.7 * (scene.level < DIM).sum()


def test_one_versus_all_names_the_batch_that_a_bead_resembles():
    model, scene = beads.train(labelled(), one_versus_all=True, folds=2).model, field(2)
    table = beads.detect(scene.image, model=model)
    assert [machine.batch for machine in model.machines] == [1, 2]
    assert len(table) > 90
    assert (table["likely_batch"].to_numpy() == 1 + (truth(table, scene)[1] > DIM)).mean() > 0.85


def test_the_stored_machine_decides_as_scikit_learn_does():
    model, features = trained().model, labelled().select(*FEATURES, "score").to_numpy()
    points = standardised(features, model.centre, model.scale)
    oracle = SVC(C=10, gamma=model.gamma).fit(points, labelled()["label"] == "bead")
    assert model.margins(features)[:, 0] == pytest.approx(
        oracle.decision_function(points), abs=0.01
    )


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t.drop("area"), {}, "features"),
        (lambda t: t.filter(label="bead"), {}, "at least 5 of each"),
        (lambda t: t.with_columns(label=None), {}, "0 beads"),
        (lambda t: t.with_columns(label=pl.lit("maybe")), {}, "'maybe' is no label"),
        (lambda t: t.drop("batch"), {"one_versus_all": True}, "batch column"),
        (lambda t: [t, t.drop("score")], {}, "one detector"),
    ],
)
def test_bad_labels_say_what_to_do(change, options, words):
    with pytest.raises(InputError, match=words):
        beads.train(change(labelled()), **options)


def test_labels_that_are_all_the_models_own_get_a_warning():
    training = beads.train(labelled().with_columns(labelled_by=pl.lit("model")), folds=2)
    assert "flatter" in training.warnings[0]
    assert not trained().warnings


@pytest.mark.parametrize(
    ("change", "words"), [({"format_version": 2}, "newer"), ({"centre": [0]}, "damaged")]
)
def test_a_newer_or_altered_model_is_refused(tmp_path, change, words):
    (tmp_path / "model.json").write_text(json.dumps(trained().model.model_dump() | change))
    with pytest.raises(InputError, match=words):
        beads.read_model(tmp_path / "model.json")


@settings(max_examples=25)
@given(st.floats(0, 0.99), st.binary(max_size=4))
def test_a_cut_model_file_gives_an_input_error(tmp_path_factory, share, tail):
    text, path = trained().model.to_json().encode(), tmp_path_factory.mktemp("model") / "m.json"
    path.write_bytes(text[: int(share * len(text))] + tail)
    with pytest.raises(InputError):
        beads.read_model(path)

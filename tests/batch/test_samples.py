from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotlane import InputError
from spotlane.batch.samples import Sample, gather_samples


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()


def names(*inputs):
    return [sample.name for sample in gather_samples(inputs)]


def test_a_folder_or_pattern_gives_its_images_in_counting_order(tmp_path):
    touch(tmp_path, "well10.TIF", "well2.png", "._well2.png", "notes.txt")
    assert names(tmp_path) == names(f"{tmp_path}/well*") == ["well2", "well10"]
    with pytest.raises(InputError, match="no image"):
        names(f"{tmp_path}/*.jpg")


def test_files_of_one_name_do_not_collide(tmp_path):
    touch(tmp_path, "a/scan.tif", "b/scan.tif", "b/scan.png", "b/other.tif")
    found = names(tmp_path / "a", tmp_path / "b", tmp_path / "a/scan.tif")
    assert found == ["a/scan.tif", "other", "scan.png", "b/scan.tif"]


def test_a_sheet_gives_channels_overrides_and_metadata(tmp_path):
    (tmp_path / "sheet.csv").write_text(
        "Plate 1\n\nSample ID;Image 2;Image 1;GAL;Dose\n007;scans\\g.tif;scans\\r.tif;p.gal;1,5\n"
    )
    scans = (tmp_path / "scans/r.tif", tmp_path / "scans/g.tif")
    expected = Sample("007", scans, {"layout": tmp_path / "p.gal"}, {"Dose": "1,5"})
    assert gather_samples([tmp_path / "sheet.csv"]) == [expected]


def test_image_columns_are_known_by_their_files_where_titles_do_not_say(tmp_path):
    (tmp_path / "sheet.csv").write_text("Name,Cy5,Cy3\nA,r.tif,g.tif\n,r2.tif,g2.tif\n")
    first, second = gather_samples([tmp_path / "sheet.csv"])
    assert (first.images, second.name) == ((tmp_path / "r.tif", tmp_path / "g.tif"), "r2")


def test_names_that_differ_only_in_case_are_refused(tmp_path):
    (tmp_path / "sheet.csv").write_text("sample,image\nA1,a.tif\na1,b.tif\n")
    with pytest.raises(InputError, match="Several samples are named"):
        gather_samples([tmp_path / "sheet.csv"])


@given(st.text(min_size=1) | st.sampled_from(["..", "../x", "/etc", "C:x", "NUL", "summary.csv"]))
def test_no_sample_name_leads_out_of_the_study_or_onto_its_files(name):
    folder = Sample(name, ()).folder
    assert PurePosixPath(folder).parts == PureWindowsPath(folder).parts == (folder,)
    assert folder[0] != "." and folder[-1] not in ". "
    assert folder not in ("NUL", "summary.csv")
    assert len(folder.encode()) < 255


def test_a_channel_column_may_name_a_dye(tmp_path):
    (tmp_path / "sheet.csv").write_text("image,Channel 1\na.tif,Cy5\n")
    (sample,) = gather_samples([tmp_path / "sheet.csv"])
    assert (sample.images, sample.metadata) == ((tmp_path / "a.tif",), {"Channel 1": "Cy5"})

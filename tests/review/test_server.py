"""The review server answers its own page only, and explains what it refuses."""

import json
import socket
import struct
from urllib.parse import urlsplit

import cv2
import httpx
import numpy as np
import pytest

from spotlane import InputError, review

FLAG = {"kind": "flag_spots", "spots": [[1, 1, 1]], "flag": "bad"}


@pytest.fixture(scope="module")
def address(lab):
    with review.serving(lab.folder("microarray")) as address:
        yield address


@pytest.fixture(scope="module")
def client(address):
    origin = f"http://{urlsplit(address).netloc}"
    with httpx.Client(base_url=f"{address}1/", headers={"origin": origin}, trust_env=False) as one:
        yield one


def outline(response):
    (length,) = struct.unpack_from("<I", response.content)
    return json.loads(response.content[4 : 4 + length])


def test_the_address_is_on_loopback_with_a_new_token_each_time(address, lab, serve):
    first, second = urlsplit(address), urlsplit(serve(lab.folder("microarray")))
    assert first.hostname == second.hostname == "127.0.0.1"
    assert first.path != second.path
    assert len(first.path) > 30


@pytest.mark.parametrize("path", ["/", "/1/state", "/wrong/1/state", "/é/1/"])
def test_nothing_is_served_without_the_token(client, path):
    response = client.get(client.base_url.copy_with(path=path))
    assert response.status_code == 403
    assert client.base_url.path.split("/")[1] not in response.text


@pytest.mark.parametrize(
    "headers",
    [{"host": host, "origin": f"http://{host}"} for host in ("a.example", "localhost.example")]
    + [{"origin": origin} for origin in ("http://a.example", "null", "http://127.0.0.1:1")],
)
def test_another_host_or_origin_is_refused(client, headers):
    assert client.get("state", headers=headers).status_code == 403


def test_a_change_needs_an_origin_and_a_size(client):
    request = client.build_request("POST", "undo", json={})
    del request.headers["origin"]
    assert client.send(request).status_code == 403
    assert client.post("undo", content=iter([b"{}"])).status_code == 413


def test_a_tunnel_to_another_port_is_served(client):
    headers = {"host": "localhost:9000", "origin": "http://localhost:9000"}
    assert outline(client.get("state", headers=headers))["assay"] == "microarray"


@pytest.mark.parametrize("path", ["run.json", "..%2Frun.json", "tiles/0/0/9/9", "tiles/2/0/0/0"])
def test_no_file_and_no_missing_tile_is_served(client, path):
    assert client.get(path).status_code == 404


def test_tiles_have_every_pixel(client, lab):
    tile = cv2.imdecode(np.frombuffer(client.get("tiles/1/0/0/0").content, np.uint8), -1)
    pixels = lab.slide.image[1, :512, :512].ravel()
    assert (np.diff(tile.ravel()[pixels.argsort()].astype(int)) >= 0).all()
    assert tile.max() == 255


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (None, "not valid"),
        ({"kind": "set_lane"}, "not valid"),
        ({"kind": "move_block", "block": 9}, "no block 9"),
        ({"kind": "move_block", "block": 1, "dx": "NaN"}, "not valid"),
    ],
)
def test_an_edit_that_does_not_fit_is_explained_and_changes_nothing(client, edit, words):
    revision = outline(client.get("state"))["revision"]
    response = client.post("edit", json={"revision": revision, "edit": edit})
    assert response.status_code == 400
    assert words in response.text
    assert outline(client.get("state"))["revision"] == revision


def test_an_outdated_page_cannot_edit(client):
    change = {"revision": outline(client.get("state"))["revision"], "edit": FLAG}
    edited = outline(client.post("edit", json=change))
    assert "another window" in client.post("edit", json=change).text
    assert not outline(client.post("undo", json={"revision": edited["revision"]}))["unsaved"]


def test_other_bad_requests_are_explained(client):
    assert "not valid" in client.post("edit", content=b"{").text
    assert "bead array" in client.get("candidates").text
    assert "no sample 2" in client.get("../2/state").text


def test_serve_prints_and_opens_its_address_and_stops_at_an_interrupt(lab, monkeypatch, capsys):
    opened = []

    def visit(address):
        opened.append(httpx.get(address, follow_redirects=True, trust_env=False))
        raise KeyboardInterrupt

    monkeypatch.setattr("webbrowser.open", visit)
    review.serve(lab.folder("microarray"))
    assert opened[0].text.startswith("<!doctype html>")
    assert str(opened[0].history[0].url) in capsys.readouterr().err


def test_the_first_interrupt_leaves_time_to_save(run_folder, monkeypatch, capsys):
    folder, opened = run_folder("microarray"), []
    actions = iter(["edit", "save"])

    def act():
        with httpx.Client(base_url=f"{opened[0]}1/", trust_env=False, timeout=60) as client:
            client.headers["origin"] = f"http://{urlsplit(opened[0]).netloc}"
            change = {"revision": outline(client.get("state"))["revision"], "edit": FLAG}
            client.post(next(actions), json=change).raise_for_status()

    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("spotlane.review.server._wait_for_interrupt", act)
    review.serve(folder)
    assert "press Ctrl+C again" in capsys.readouterr().err
    assert (folder / "edits.json").exists()


def test_a_folder_without_a_run_and_a_busy_port_are_input_errors(lab, tmp_path):
    with pytest.raises(InputError, match=r"run\.json"):
        review.serve(tmp_path, open_browser=False)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        review.serve(lab.folder("microarray"), taken.getsockname()[1], open_browser=False)

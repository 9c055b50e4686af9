import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.io import savemat

from zslbench.data import checks, load_dataset
from zslbench.data.checks import fingerprint
from zslbench.data.ingest import fetch
from zslbench.data.standard import Counts


@pytest.fixture(autouse=True)
def small_standard(monkeypatch):
    """CUB is the only standard set, and has four rows."""
    monkeypatch.setattr(fetch, "FINGERPRINTS", {"CUB": fingerprint([0, 1], [2], [3])})
    monkeypatch.setattr(fetch, "COUNTS", {"CUB": Counts(1, 1, 2, 1, 1)})


def archive(trainval=(1, 2), test_seen=(3,)):
    lists = {"trainval_loc": trainval, "test_seen_loc": test_seen, "test_unseen_loc": [4]}
    files = {
        "res101.mat": {"features": np.ones((3, 4)), "labels": [1, 1, 1, 2]},
        "att_splits.mat": {"att": np.eye(3, 2), **lists},
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as packed:
        for name, arrays in files.items():
            savemat(file := io.BytesIO(), arrays)
            packed.writestr(f"xlsa17/data/CUB/{name}", file.getvalue())
        for name in ("xlsa17/data/CUB/allclasses.txt", "xlsa17/data/CUB/run.sh", "../outside.txt"):
            packed.writestr(name, "a\nb\n")
    return content.getvalue()


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.length or len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)
            if server.stalls:
                self.rfile.read()  # until the client gives up

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.length, server.requests = archive(), 200, None, 0
        server.stalls = False
        server.url = f"http://127.0.0.1:{server.server_port}/xlsa17.zip"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def kept(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.relative_to(root).as_posix() for path in files)


def test_only_the_expected_files_are_kept_and_only_fetched_once(cli, server, tmp_path):
    root = tmp_path / "data"
    (root / ".fetch").mkdir(parents=True)
    (root / ".fetch/xlsa17.zip").write_text("left by a killed download")
    for _ in range(2):
        assert cli("data", "fetch", "--from", server.url, "--data-root", root).code == 0
    assert server.requests == 1
    assert kept(tmp_path) == [
        f"data/CUB/{name}" for name in ("allclasses.txt", "att_splits.mat", "res101.mat")
    ]
    assert load_dataset("cub", data_root=root).class_names == ("a", "b")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"status": 404}, "404"),
        ({"body": archive()[:500], "length": len(archive())}, "failed"),
        ({"body": archive()[:500]}, "cut short"),
        ({"body": b"<html>Try later</html>"}, "is a web page"),
        ({"length": 2**50}, "failed"),
    ],
)
def test_a_broken_download_leaves_nothing(cli, server, tmp_path, fault, message):
    vars(server).update(fault)
    result = cli("data", "fetch", "--from", server.url, "--data-root", tmp_path)
    assert result.code == 2 and message in result.err
    assert kept(tmp_path) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (archive().replace(b"MATLAB", b"matlab"), "CRC"),
        (archive((1,), (2, 3)), "trainval=1"),
        (archive((1, 3), (2,)), "fingerprint"),
    ],
    ids=["damaged", "other counts", "other rows"],
)
def test_a_set_that_fails_costs_neither_the_others_nor_the_download(
    cli, server, tmp_path, body, message
):
    fetch.FINGERPRINTS["SUN"], fetch.COUNTS["SUN"] = fetch.FINGERPRINTS["CUB"], fetch.COUNTS["CUB"]
    content = io.BytesIO(body)
    with zipfile.ZipFile(content, "a") as packed, zipfile.ZipFile(io.BytesIO(archive())) as sound:
        for name in sound.namelist()[:2]:
            packed.writestr(name.replace("CUB", "SUN"), sound.read(name))
    server.body = content.getvalue()
    for _ in range(2):
        result = cli("data", "fetch", "--from", server.url, "--data-root", tmp_path)
        assert result.code == 2 and "CUB failed" in result.err and message in result.err
    download, *others = kept(tmp_path)
    assert others == ["SUN/att_splits.mat", "SUN/res101.mat"]
    assert (tmp_path / download).read_bytes() == server.body and server.requests == 1


def test_a_server_that_stalls_is_given_up(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.05)
    server.stalls, server.length = True, len(server.body) + 1
    result = cli("data", "fetch", "--from", server.url, "--data-root", tmp_path)
    assert result.code == 2 and "timed out" in result.err
    assert kept(tmp_path) == []


def test_a_local_zip_within_the_limit(cli, tmp_path, monkeypatch):
    (tmp_path / "x.zip").write_bytes(archive())
    command = ("data", "fetch", "--from", tmp_path / "x.zip", "--data-root", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(checks, "MAX_BYTES", 100)
        assert "the limit is 100" in cli(*command).err
    assert cli(*command).code == 0
    assert {"x.zip", "CUB/res101.mat"} < set(kept(tmp_path))


def test_a_users_own_folder_is_left_alone(cli, server, tmp_path):
    (tmp_path / "CUB").mkdir()
    (tmp_path / "CUB/res101.mat").write_text("mine")
    assert cli("data", "fetch", "--from", server.url, "--data-root", tmp_path).code == 2
    assert (tmp_path / "CUB/res101.mat").read_text() == "mine" and server.requests == 0

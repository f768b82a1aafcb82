"""`data get` against a server on this machine. No test reaches a publisher."""

import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from filelock import FileLock

from ganstack.cli import main
from ganstack.data.sources import open_dataset
from ganstack.data.tools.get import CATALOGUE, Archive, Published, get
from ganstack.errors import GanstackError
from tests.data.photos import encoded, photo

JPEG = encoded(photo(40, 40), "JPEG")


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        data = server.files.get(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        if data is None or start >= len(data):
            self.send_error(404 if data is None else 416)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(data) - start)
        self.end_headers()
        self.wfile.write(data[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.ranges, server.cuts, server.resumes = {}, [], [], True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def publish(server, name, members):
    file = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(file, "w") as zipped:
            for member, data in members.items():
                zipped.writestr(member, data)
    else:
        with tarfile.open(fileobj=file, mode="w:gz") as tar:
            for member, data in members.items():
                header = tarfile.TarInfo(member)
                header.size = len(data)
                tar.addfile(header, io.BytesIO(data))
    server.files[f"/{name}"] = file.getvalue()
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    return Archive(url, hashlib.md5(file.getvalue()).hexdigest())


@pytest.fixture
def photos(server):
    return Published("credit", (publish(server, "photos.tgz", {"jpg/a.jpg": JPEG}),))


def stand_in(server, name, *contents):
    """The real entry, with each archive replaced by a small one on our server."""
    archives = []
    for real, members in zip(CATALOGUE[name].archives, contents, strict=True):
        ours = publish(server, real.url.rpartition("/")[2], members)
        archives.append(replace(ours, prefix=real.prefix))
    return replace(CATALOGUE[name], archives=tuple(archives))


def test_flowers_are_fetched_once_and_the_part_by_hand_is_named(
    server, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    entry = stand_in(server, "flowers", {f"jpg/image_0000{n}.jpg": JPEG for n in (1, 2)})
    monkeypatch.setitem(CATALOGUE, "flowers", entry)
    assert not main(["data", "get", "flowers"])
    assert "by hand" in (printed := capsys.readouterr().out)
    assert "text_c10" in printed
    out = tmp_path / "data/flowers"
    for n in (1, 2):
        (out / f"text_c10/class_0000{n}").mkdir(parents=True)
        (out / f"text_c10/class_0000{n}/image_0000{n}.txt").write_text(f"flower {n}")
    assert "complete" in get(entry, out)
    assert len(server.ranges) == 1
    assert not list(out.rglob("*.tgz"))
    records = open_dataset(out).splits["train"].records
    assert [record.captions for record in records] == [("flower 1",), ("flower 2",)]


def test_birds_come_out_in_a_layout_with_boxes(server, tmp_path):
    members = {
        "CUB_200_2011/images/001.Wren/a.jpg": JPEG,
        "CUB_200_2011/images.txt": b"1 001.Wren/a.jpg\n",
        "CUB_200_2011/bounding_boxes.txt": b"1 2.0 3.0 20.0 10.0\n",
        "attributes.txt": b"1 has_bill\n",
    }
    assert "filenames.pickle" in get(stand_in(server, "birds", members), tmp_path)
    assert open_dataset(tmp_path).splits["train"].records[0].box == (2, 3, 20, 10)


def test_coco_is_complete_without_a_hand(server, tmp_path):
    captions = b"""{"images": [{"id": 1, "file_name": "NAME.jpg"}],
                    "annotations": [{"id": 1, "image_id": 1, "caption": "a NAME"}]}"""
    annotations = {
        "annotations/captions_train2014.json": captions.replace(b"NAME", b"cat"),
        "annotations/captions_val2014.json": captions.replace(b"NAME", b"dog"),
        "annotations/instances_val2014.json": b"{}",
    }
    pictures = {"train2014/cat.jpg": JPEG}, {"val2014/dog.jpg": JPEG}
    assert "complete" in get(stand_in(server, "coco", annotations, *pictures), tmp_path)
    assert open_dataset(tmp_path).splits["validation"].records[0].captions == ("a dog",)
    assert not (tmp_path / "annotations/instances_val2014.json").exists()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_dropped_connection_is_taken_up_again(server, photos, tmp_path, resumes):
    server.cuts, server.resumes = [100, 200], resumes
    get(photos, tmp_path)
    assert server.ranges == [None, "bytes=100-", "bytes=300-" if resumes else "bytes=200-"]
    assert (tmp_path / "jpg/a.jpg").read_bytes() == JPEG


def test_a_later_run_goes_on_from_where_one_gave_up(server, photos, tmp_path):
    server.cuts = [100, 0, 0, 0]
    with pytest.raises(GanstackError, match="Run the same command"):
        get(photos, tmp_path)
    get(photos, tmp_path)
    assert server.ranges[-1] == "bytes=100-"
    assert (tmp_path / "jpg/a.jpg").read_bytes() == JPEG


@pytest.mark.parametrize("name", ["photos.tgz", "photos.tgz.part"])
def test_a_whole_file_that_is_already_there_is_used(server, photos, tmp_path, name):
    (tmp_path / ".downloads").mkdir()
    (tmp_path / ".downloads" / name).write_bytes(server.files["/photos.tgz"])
    server.cuts = [0] * 9
    get(photos, tmp_path)
    assert (tmp_path / "jpg/a.jpg").read_bytes() == JPEG


def test_wrong_bytes_are_discarded_and_a_missing_file_is_named(server, photos, tmp_path):
    good = server.files["/photos.tgz"]
    server.files["/photos.tgz"] = b"<html>Please sign in</html>"
    with pytest.raises(GanstackError, match="MD5"):
        get(photos, tmp_path)
    server.files.clear()
    with pytest.raises(GanstackError, match="404"):
        get(photos, tmp_path)
    assert not (tmp_path / "jpg").exists()
    server.files["/photos.tgz"] = good
    assert "complete" in get(photos, tmp_path)


@pytest.mark.parametrize("name", ["bad.zip", "bad.tgz"])
def test_a_member_cannot_leave_the_folder(server, tmp_path, name):
    published = Published("credit", (publish(server, name, {"../up.txt": b"x"}),))
    with pytest.raises(GanstackError, match="leads outside"):
        get(published, tmp_path / "out")
    assert not (tmp_path / "up.txt").exists()


def test_the_users_files_are_not_overwritten(photos, tmp_path):
    (tmp_path / "jpg").mkdir()
    (tmp_path / "jpg/a.jpg").write_bytes(b"mine")
    get(photos, tmp_path)
    assert (tmp_path / "jpg/a.jpg").read_bytes() == b"mine"


def test_a_small_disk_and_a_second_process_are_refused(photos, tmp_path, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=500)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(GanstackError, match="500 bytes free"):
        get(photos, tmp_path)
    with FileLock(tmp_path / ".downloads/lock"), pytest.raises(GanstackError, match="another"):
        get(photos, tmp_path)


def test_googles_older_links_carry_their_resource_key():
    links = [part.url for published in CATALOGUE.values() for part in published.by_hand]
    older = [link for link in links if "id=0B" in link or "/d/0B" in link]
    assert len(older) == 2 and all("resourcekey=0-" in link for link in older)

import hashlib
import http.server
import shutil
import threading
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.io
from PIL import Image

from nmfcli.core.errors import InputError, Unavailable
from nmfcli.data import prepared, sources
from nmfcli.data.known import KNOWN, fetch
from nmfcli.options.reading import ReadOptions
from tests.support import toy_file


@pytest.fixture(autouse=True)
def fresh_store(tmp_path, monkeypatch):
    monkeypatch.setenv("NMF_DATA_DIR", str(tmp_path / "data"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("digits", (1797, 64), 10),
        ("orl", (400, 1024), 40),
        ("orl-crops", (400, 1024), 40),
        ("coil20", (1440, 1024), 20),
        ("yaleb", (2414, 1024), 38),
        ("yale", (165, 1024), 15),
        ("pie", (2856, 1024), 68),
    ],
)
def test_a_known_set_is_prepared_on_first_use(raw, monkeypatch, name, shape, classes):
    data = sources.find(name, ReadOptions())
    assert (data.samples.shape, len(data.class_names)) == (shape, classes)
    monkeypatch.delenv("NMF_RAW_DIR")
    assert sources.find(name, ReadOptions()).digest == data.digest


@pytest.mark.slow
def test_sizes_coexist_and_a_copy_is_checked_by_its_content(raw, tmp_path):
    shutil.unpack_archive(raw / "att_faces.zip", tmp_path / "copy" / "faces")
    native = sources.prepare("orl", tmp_path / "copy", ReadOptions(size="native"))
    assert native.layout.shape == (112, 92) and native.sample_names[:2] == ("s1/1.pgm", "s1/2.pgm")
    assert sources.find("orl", ReadOptions()).layout.shape == (32, 32)
    shutil.copy(tmp_path / "copy/faces/s1/1.pgm", tmp_path / "copy/faces/s9/2.pgm")
    with pytest.raises(InputError, match="pixels differ"):
        sources.prepare("orl", tmp_path / "copy", ReadOptions(size="native"))
    assert sources.find("orl", ReadOptions(size="native")).digest == native.digest


@pytest.mark.parametrize("name", ["mine", "../x", "<script>", "Mine"])
def test_an_own_set_keeps_its_name_and_stays_in_the_store(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)  # or whatever lies beside the checkout could have that name
    sources.prepare(name, toy_file(tmp_path), ReadOptions(shape="4x3", size="2x2"))
    assert sources.find(name, ReadOptions()).layout.shape == (2, 2)
    assert [data.name for data in prepared.readable_sets()] == [name]
    assert {path.name for path in tmp_path.iterdir()} == {"data", "toy.npz"}


@pytest.mark.parametrize(
    "names",
    [
        ("M-001-{:02}.bmp", "W-001-{:02}.bmp"),
        ("m-001-{:02}.jpg", "w-001-{:02}.jpg"),
        ("AR001-{}.tif", "AR120-{}.tif"),
        None,
    ],
)
def test_each_layout_of_ar(tmp_path, names):
    images = np.zeros((52, 42, 30), np.uint8)
    images[:, :21] = 4 * np.arange(52)[:, None, None] + 20
    source = tmp_path / "copy" if names else tmp_path / "copy.mat"
    if names:
        source.mkdir()
        for i, image in enumerate(images):
            Image.fromarray(image).save(source / names[i // 26].format(i % 26 + 1), quality=100)
    else:
        scipy.io.savemat(source, {"DATA": images.transpose(2, 1, 0).reshape(1260, 52), "Label": np.repeat([1, 2], 26)})
    assert sources.prepare("ar", source, ReadOptions()).layout.shape == (32, 32)
    data = sources.find("ar", ReadOptions(size="42x30"))
    np.testing.assert_allclose(data.samples[:, data.layout.pixels], images, atol=2)
    assert data.labels.tolist() == [0] * 26 + [1] * 26
    assert (data.splits["scarf"][0][:8] + 1).tolist() == [1, 2, 3, 4, 14, 15, 16, 17]
    assert [(data.splits[name][1][:6] + 1).tolist() for name in ("sunglasses", "scarf")] == [
        [8, 9, 10, 21, 22, 23],
        [11, 12, 13, 24, 25, 26],
    ]


@pytest.mark.parametrize("name", ["orl", "ar"])
def test_a_missing_set_says_where_to_get_it_and_where_to_put_it(monkeypatch, name):
    monkeypatch.delenv("NMF_RAW_DIR")
    with pytest.raises(Unavailable, match=r"Get it from https://.*NMF_RAW_DIR.*--from PATH"):
        sources.find(name, ReadOptions())


def test_a_download_from_loopback_is_checked_and_kept(tmp_path, monkeypatch):
    (tmp_path / "set.zip").write_bytes(b"content")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address, right = f"http://127.0.0.1:{server.server_port}/set.zip", hashlib.sha256(b"content").hexdigest()
    monkeypatch.delenv("NMF_RAW_DIR")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    try:
        with pytest.raises(Unavailable, match="NMF_OFFLINE"):
            fetch.obtain(replace(KNOWN["orl"], downloads={address: right}))
        monkeypatch.delenv("NMF_OFFLINE")
        with pytest.raises(Unavailable, match="checksum is wrong"):
            fetch.obtain(replace(KNOWN["orl"], downloads={address: "0" * 64}))
        assert not list((tmp_path / "data/downloads/orl").iterdir())
        path = fetch.obtain(replace(KNOWN["orl"], downloads={address: right}))
        (tmp_path / "plain").touch()
        assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
        unknown = replace(KNOWN["orl"], name="unhashed", downloads={address: None})
        (tmp_path / "set.zip").write_text("<!doctype html><title>Please log in</title>")
        with pytest.raises(Unavailable, match="such as a web page"):
            fetch.obtain(unknown)
        assert not list((tmp_path / "data/downloads/unhashed").iterdir())
        (tmp_path / "data/downloads/unhashed/set.zip").write_text("<html>")  # as an earlier release kept it
        with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
            archive.writestr("a", "b")
        assert zipfile.is_zipfile(fetch.obtain(unknown))
    finally:
        server.shutdown()
        server.server_close()
    assert fetch.obtain(replace(KNOWN["orl"], downloads={address: right})).read_bytes() == b"content"
    path.unlink()
    with pytest.raises(Unavailable, match=r"could not be downloaded \(ConnectionError\)"):
        fetch.obtain(replace(KNOWN["orl"], downloads={address: right}))

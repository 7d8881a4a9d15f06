import gzip
import shutil
import struct
import zipfile
import zlib
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions

GREY = (np.arange(48).reshape(8, 6) * 5).astype(np.uint8)


def load(path, **options):
    return sources.find(str(path), ReadOptions(**options))


@pytest.fixture
def folder(tmp_path):
    top = tmp_path / "outer" / "photos"
    for name, value in {"b/10.png": 30, "b/2.PNG": 20, "b/1.png": 10, "a/1.bmp": 5}.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (value, 7), value).save(top / name)
    for junk in ("README.txt", "a/.DS_Store", "b/Thumbs.db", "../__MACOSX/photos/a/._1.bmp"):
        (top / junk).parent.mkdir(parents=True, exist_ok=True)
        (top / junk).write_text("junk")
    return top.parent


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar"])
def test_a_folder_or_archive_with_a_subfolder_for_each_class(folder, tmp_path, packing):
    data = load(shutil.make_archive(tmp_path / "packed", packing, folder) if packing else folder)
    assert data.samples.shape == (4, 1024) and data.samples.mean(axis=1) == pytest.approx([5, 10, 20, 30])
    assert (data.class_names, data.labels.tolist()) == (("a", "b"), [0, 1, 1, 1])
    assert data.sample_names[-1] == "photos/b/10.png" and "skipped 4 files" in data.describe()


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar"])
@pytest.mark.parametrize(("name", "options"), [("1.tif", {"compression": "tiff_lzw"}), ("1.jp2", {})])
def test_a_compressed_image_is_read_from_an_archive(tmp_path, packing, name, options):
    (tmp_path / "scans").mkdir()
    Image.fromarray(GREY).save(tmp_path / "scans" / name, **options)
    archive = shutil.make_archive(tmp_path / "packed", packing, tmp_path / "scans")
    np.testing.assert_array_equal(load(archive, size="native").samples.reshape(8, 6), GREY)


def test_a_compressed_tar_is_not_expanded_again_for_each_image(tmp_path, monkeypatch):
    (tmp_path / "scans").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (20, 400, 400), np.uint8)
    for number, pixels in enumerate(noise):
        Image.fromarray(pixels).save(tmp_path / "scans" / f"{number}.bmp")
    archive = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path / "scans")
    expansions = Mock(wraps=gzip._GzipReader._rewind)
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda reader: expansions(reader))
    assert len(load(archive)) == 20
    assert expansions.call_count <= 3


def test_native_size_needs_equal_images(folder):
    with pytest.raises(InputError, match="differ in size"):
        load(folder, size="native")


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


def with_palette(path):
    """Write GREY exactly, with a palette in which no index equals its grey."""
    image = Image.fromarray(255 - GREY)
    image.putpalette([255 - index for index in range(256) for _ in "RGB"])
    image.save(path)


WRITERS = {
    "16-bit.png": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "16-bit.pgm": lambda path: path.write_bytes(b"P5 6 8 65535\n" + (GREY.astype(">u2") * 257).astype(">u2").tobytes()),
    "float.tif": lambda path: Image.fromarray(GREY / np.float32(255)).save(path),
    "palette.png": with_palette,
    "rgba.png": lambda path: Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])).save(path),
    "cmyk.tif": lambda path: Image.fromarray(GREY).convert("CMYK").save(path),
    "rotated.png": rotated,
    "newline.pgm": lambda path: path.write_bytes(b"P5\n# made by hand\n6 8\n255\n" + GREY.tobytes() + b"\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_image_is_what_a_viewer_shows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_allclose(load(tmp_path / name, size="native").samples.reshape(8, 6), GREY, atol=1)


def test_shrinking_antialiases(tmp_path):
    Image.fromarray((np.indices((97, 97)).sum(axis=0) % 2 * 255).astype(np.uint8)).save(tmp_path / "checks.png")
    assert np.abs(load(tmp_path / "checks.png").samples - 127.5).max() < 8


@pytest.mark.parametrize("name", ["crlf.pgm", "truncated.pgm"])
def test_a_damaged_image_is_named_and_skipped_only_on_request(raw, folder, name):
    shutil.copy(raw / "damaged" / name, folder / "photos" / "a")
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load(folder)
    assert len(data := load(folder, skip_damaged=True)) == 4 and name in data.describe()


def test_an_image_outside_the_class_folders_is_named(folder):
    Image.fromarray(GREY).save(folder / "photos" / "overview.png")
    with pytest.raises(InputError, match=r"overview\.png"):
        load(folder)


def test_input_past_a_limit_is_refused(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    for side in (13_000, 60_000):
        (tmp_path / "wide.png").write_bytes(
            b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)) + chunk(b"IDAT")
        )
        with pytest.raises(InputError, match="limit of 150,000,000 pixels"):
            load(tmp_path / "wide.png", skip_damaged=True)
    with zipfile.ZipFile(tmp_path / "outside.zip", "w") as archive:
        archive.writestr("../x.png", "")
    with zipfile.ZipFile(tmp_path / "expands.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/x.png", "")
        archive.filelist[0].file_size = 2**31 - 2
    (tmp_path / "cut.zip").write_bytes((tmp_path / "expands.zip").read_bytes()[:40])
    for name, message in {
        "outside.zip": "outside the archive",
        "expands.zip": "past its limit",
        "cut.zip": "damaged",
    }.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)

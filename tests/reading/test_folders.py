"""Folders of images and frames as public sets lay them out."""

import shutil

import numpy as np
import pytest
from PIL import Image

from nmfcli.core.errors import InputError
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import save_noise

RAMP = np.linspace(0, 1, 32 * 32, dtype=np.float32).reshape(32, 32)


def test_the_content_says_what_is_an_image(load, here):
    for person in range(3):
        for mood in ("gif", "hat", "sad", "plain"):
            save_noise(here / f"faces/person{person}.{mood}", kind="GIF")
    (here / "faces/notes.txt").write_text("P1 was late. BM")
    for path in ("faces", shutil.make_archive("packed", "gztar", "faces")):
        data = load(path, labels=r"person(\d)")
        assert len(data) == 12 and len(data.class_names) == 3 and "skipped 1 file " in data.describe()
    assert len(read_new(["faces/person1.hat"], data.layout, ReadOptions())) == 1


def test_dark_images_of_another_size_are_read_and_named(load, here):
    for person in range(3):
        for light in range(4):
            save_noise(here / f"faces/p{person}/{light}.pgm")
        save_noise(here / f"faces/p{person}/ambient.pgm", (48, 64), peak=4)
    save_noise(here / "faces/p0/dark.pgm", peak=4)
    save_noise(here / "faces/p0/large.pgm", (48, 64))
    data = load("faces")
    assert len(data) == 17 and "4 images of another size than most: p0/ambient.pgm" in data.describe()
    assert len(load("faces", drop="large.*,ambient*", size="native")) == 13


def frames(folder, names):
    for name in names:
        for i in range(10):
            save_noise(folder / f"{name}{i:05}.jpg")


def test_frames_beside_their_flow_are_asked_about(load, here):
    for action in ("Drop", "Slide"):
        for group in range(4):
            frames(here / f"set/{action}/v_{action}_g0{group}_c01", ("img_", "flow_x_", "flow_y_"))
    with pytest.raises(InputError, match=r"--drop 'flow_x_\*\.jpg,flow_y_\*\.jpg'"):
        load("set")
    data = load("set", drop="flow_x_*.jpg,flow_y_*.jpg")
    assert [len(clip.frames()) for clip in data.clips] == [10] * 8 and len(data.group_names) == 4
    assert len(load("set", keep="*").clips[0].frames()) == 30


def test_frame_folders_side_by_side_are_no_classes(load, here):
    for action in ("Drop", "Slide"):
        for group in range(4):
            frames(here / f"named/v_{action}_g0{group}_c01", ["frame"])
        frames(here / f"plain/{action}", ["frame"])
    data = load("named")
    assert [len(clip.frames()) for clip in data.clips] == [10] * 8 and data.class_names == ("Drop", "Slide")
    with pytest.raises(InputError, match=r"--samples folders .* --samples files"):
        load("plain")
    assert (len(load("plain", samples="folders")), len(load("plain", samples="files"))) == (2, 20)


def test_a_set_has_one_scale_which_new_images_get_too(load, here):
    (here / "set").mkdir()
    for peak in (0.99, 1.01):
        Image.fromarray(np.float32(peak) * RAMP).save(here / f"set/{peak}.tif")
    data = load("set")
    assert data.samples[1].max() / data.samples[0].max() == pytest.approx(1.01 / 0.99)
    assert np.array_equal(read_new(["set/0.99.tif"], data.layout, ReadOptions()).samples[0], data.samples[0])


def test_twelve_bits_keep_their_levels(load, here):
    (here / "clip").mkdir()
    for i, peak in enumerate((4095, 1000)):
        Image.fromarray((peak * RAMP).astype(np.uint16)).save(here / f"clip/{i}.tif")
    assert load("clip").samples.max(axis=1) == pytest.approx([255, 255 * 1000 / 4095])
    assert load("clip", white=65535).samples.max() == pytest.approx(4095 / 257)
    first, second = load("clip", samples="folders", size="native").clips[0].frames()
    assert (len(np.unique(first)), second.max()) == (256, 62)


def test_pages_are_samples(load):
    first, *more = (Image.new("L", (8, 8), value) for value in (10, 100, 200))
    first.save("stack.tif", save_all=True, append_images=more)
    data = load("stack.tif")
    assert data.samples.mean(axis=1).tolist() == [10, 100, 200] and data.sample_names[2] == "stack.tif#3"
    assert len(load("stack.tif", pages="first")) == 1
    first.save("photo.jpg", "MPO", save_all=True, append_images=more)
    assert len(load("photo.jpg")) == 1


def test_a_file_outside_the_class_folders_is_dropped_or_unlabelled(load, here):
    for name in ("a/1.png", "a/2.png", "b/1.png", "new.png"):
        save_noise(here / "set" / name)
    assert len(load("set", drop="new.png")) == 3 and load("set", keep="new.png").labels.tolist() == [0, 0, 1, -1]
    with pytest.raises(InputError, match="matches no file"):
        load("set", drop="old.png")


@pytest.mark.parametrize(
    ("train", "test"),
    [("train/{}/images", "val/{}/images"), ("train2017/{}", "test1/{}"), ("train/train/{}", "test/test/{}")],
)
def test_divisions_as_public_sets_name_them(load, here, train, test):
    for kind in ("bus", "train"):
        for i, side in enumerate((train, train, train, test, "extra/{}")):
            save_noise(here / "set" / side.format(kind) / f"{kind}{'abcde'[i]}.png")
    data = load("set")
    assert data.class_names == ("bus", "train") and list(map(len, data.splits["given"])) == [6, 2]
    assert len(load("set", keep="extra").splits["given"][0]) == 8


def test_colour_of_sixteen_bits_keeps_its_low_byte(load, here):
    import cv2

    (here / "scans").mkdir()
    for i in range(2):
        cv2.imwrite(f"scans/{i}.png", np.repeat((RAMP * (1000 + i)).astype(np.uint16)[..., None], 3, axis=2))
    assert len(np.unique(load("scans").samples[0])) > 900


def test_a_loop_of_links_is_read_once(load, here):
    for i in range(4):
        save_noise(here / f"faces/p{i % 2}/{i}.png")
    (here / "faces/p0/again").symlink_to(here / "faces")
    assert len(load("faces")) == 4

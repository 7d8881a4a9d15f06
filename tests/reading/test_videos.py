import shutil
import tracemalloc

import numpy as np
import pytest
import scipy.io
from PIL import Image

from nmfcli.core.errors import InputError, Unavailable
from nmfcli.data import sources
from nmfcli.data.known.videos import TRIOS
from nmfcli.options.reading import ReadOptions
from tests.support import action_frames, write_video


def load(path, **options):
    return sources.find(str(path), ReadOptions(**options))


def test_classes_come_from_folders_and_groups_from_names_a_pattern_or_a_table(videos, tmp_path):
    data = load(shutil.make_archive(tmp_path / "packed", "zip", videos))
    assert (data.class_names, data.group_names) == (("hop", "sway", "swell"), ("g00", "g01", "g02", "g03"))
    assert data.clips == load(videos).clips and data.clips[0].frames().shape == (24, 120, 160)
    assert load(videos, groups=r"_g0(\d)").group_names == ("0", "1", "2", "3")
    (tmp_path / "people.csv").write_text(
        "clip,person\n" + "".join(f"{path.stem},{path.stem[-5] < '2'}\n" for path in videos.glob("*/*"))
    )
    assert load(videos, groups=str(tmp_path / "people.csv")).groups.tolist() == [1, 1, 0, 0] * 3


def test_frame_folders_are_clips(tmp_path):
    for action in ("hop", "sway"):
        for person in range(2):
            (folder := tmp_path / action / f"take{person}").mkdir(parents=True)
            for i, frame in enumerate(action_frames(action, person, 12)):
                Image.fromarray(frame).save(folder / f"{i}.png")
    data = load(tmp_path, size="native")
    assert data.labels.tolist() == [0, 0, 1, 1] and np.array_equal(data.clips[3].frames(), action_frames("sway", 1, 12))
    assert load(tmp_path, samples="files").samples.shape == (48, 1024)


def test_an_uncompressed_bottom_up_avi_is_upright(raw):
    frames = load(raw / "weizmann/denis_run.avi", size="native").clips[0].frames().astype(int)
    masks = (
        scipy.io.loadmat(raw / "weizmann/original_masks.mat")["original_masks"]["denis_run"].item().transpose(2, 0, 1)
    )
    assert np.abs(frames - np.median(frames, axis=0))[masks > 0].mean() > 20


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.mkv", "MJPG"), ("a.avi", "MJPG")])
def test_each_container_is_read_whole_or_refused_when_cut(tmp_path, name, codec):
    path = write_video(tmp_path / name, action_frames("hop", count=60), codec)
    assert len(load(path).clips[0].frames()) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="is damaged"):
        load(path)


@pytest.mark.slow
def test_a_large_video_is_decoded_in_bounded_memory(tmp_path):
    write_video(tmp_path / "hd.mp4", [np.full((1080, 1920), 99, np.uint8)] * 60, "mp4v")
    tracemalloc.start()
    data, peak = load(tmp_path / "hd.mp4"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.clips[0].frames().shape == (60, 120, 213) and peak < 20 * 1080 * 1920


@pytest.mark.parametrize(
    ("kind", "cause"), [("cut", "61 of 110"), ("empty", "no frame"), ("text", "no frame"), ("single", "only one frame")]
)
def test_a_faulty_video_is_named_or_skipped_on_request(raw, videos, tmp_path, kind, cause):
    path = shutil.copytree(videos, tmp_path / "set") / "hop" / "faulty.avi"
    if kind == "single":
        write_video(path, action_frames("hop")[:1])
    else:
        path.write_bytes({"cut": (raw / "damaged/truncated.avi").read_bytes(), "empty": b"", "text": b"no video"}[kind])
    with pytest.raises(InputError, match=f"faulty.avi is damaged.*{cause}"):
        load(tmp_path / "set")
    assert len(data := load(tmp_path / "set", skip_damaged=True)) == 12 and "faulty.avi" in data.describe()


@pytest.mark.slow
def test_weizmann_as_masks_and_as_clips(raw, tmp_path, monkeypatch):
    monkeypatch.setenv("NMF_DATA_DIR", str(tmp_path))
    data = load("weizmann")
    assert (len(data), len(data.class_names), len(data.group_names)) == (93, 10, 9) and data.clips[0].mask
    assert {data.class_names[data.labels[data.sample_names.index(name)]] for name in ("lena_run1", "lena_run2")} == {
        "run"
    }
    clip = sources.prepare("weizmann", raw / "weizmann/denis_run.avi", ReadOptions())
    assert (clip.class_names, clip.group_names, clip.clips[0].mask) == (
        ("run",),
        ("denis",),
        False,
    ) and "partial" in clip.title


@pytest.mark.slow
def test_composed_classes_share_their_actions_and_hide_their_parts(raw):
    data = load("weizmann-composed")
    assert len(data.class_names) == 12 and set(np.bincount(data.labels)) == {18} and len(data.group_names) == 9
    assert sorted(sorted(name.split("-")) for name in data.class_names) == sorted(sorted(trio) for trio in TRIOS * 3)
    assert not any(action in name for name in data.sample_names for trio in TRIOS for action in trio)
    assert len({len(clip.frames()) for clip in data.clips}) > 30 and len(set(data.clips)) == 216


@pytest.mark.slow
def test_ut_interaction(raw):
    data = load("ut-interaction")
    assert set(np.bincount(data.labels)) == {10} and np.bincount(data.groups).tolist() == [6] * 5 + [5, 6, 7, 6, 6]
    assert data.class_names[data.labels[data.sample_names.index("0_1_4")]] == "punch"


def test_kth_is_cut_by_its_list_and_has_the_official_split(raw, tmp_path, monkeypatch):
    monkeypatch.setenv("NMF_DATA_DIR", str(tmp_path))
    with pytest.raises(Unavailable, match="only a part of kth"):
        load("kth")
    data = sources.prepare("kth", None, ReadOptions())
    assert [len(clip.frames()) for clip in data.clips[:4]] == [95, 90, 60, 115]
    assert [{data.group_names[g] for g in data.groups[side]} for side in data.splits["official"]] == [
        {"person01"},
        {"person02"},
    ]

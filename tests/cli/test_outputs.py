"""No command destroys what the user made, and each replaces its own output."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from tests.support import action_frames, blobs, pictures, save_images, toy_file


@pytest.fixture
def nmf(nmf, tmp_path):
    """With a store of its own. A refusal must leave every file as it was."""

    def contents():
        return {
            path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and ".store" not in path.parts
        }

    def run(line, refusal=None):
        before = contents()
        done = nmf(*line.split(), code=2 if refusal else 0, env={"NMF_DATA_DIR": str(tmp_path / ".store")})
        if refusal:
            assert refusal in done.stderr and contents() == before
        return done

    X, y = blobs()
    pd.DataFrame(X).add_prefix("f").rename(index="s{}".format).to_csv(tmp_path / "t.csv", index_label="id")
    pd.DataFrame({"sample": [f"s{i}" for i in range(24)], "label": y}).to_csv(tmp_path / "L.csv", index=False)
    return run


@pytest.mark.slow
def test_no_output_replaces_an_input_or_another_output(nmf, tmp_path):
    toy_file(tmp_path)
    save_images(tmp_path / "photos", pictures())
    os.link(tmp_path / "toy.npz", tmp_path / "linked.npz")
    nmf("prepare mine --from toy.npz")
    nmf("fit --data t.csv --labels L.csv --rank 2 -o m.npz")
    for line in (
        "fit --data toy.npz -o toy.npz",
        "fit --data toy.npz -o linked.npz",
        "fit --data mine -o toy.npz",
        "fit --data photos --plot photos/c0/1.png",
        "predict m.npz t.csv --labels L.csv -o L.csv",
        "transform m.npz t.csv -o ./t.csv",
    ):
        nmf(f"{line} --force", "also an input")
    nmf("predict m.npz t.csv -o L.csv", "did not write it")
    nmf("reconstruct m.npz t.csv -o filled.csv")
    nmf("fit --data filled.csv --rank 2 -o again.npz")
    nmf("reconstruct again.npz t.csv -o filled.csv", "the model was fitted on it")
    nmf("fit -o both.png --plot both.png", "must end in .npz")
    (tmp_path / "both").symlink_to("both.png")
    nmf("fit -o both --plot both.png", "two outputs")


@pytest.mark.slow
def test_a_users_file_is_replaced_only_by_force(nmf, tmp_path):
    toy_file(tmp_path)
    np.save(tmp_path / "codes.npy", np.ones((24, 2), np.float32))
    Figure().savefig(tmp_path / "mine.png")
    (tmp_path / "notes.csv").write_text("my,notes\n")
    shutil.copy(tmp_path / "notes.csv", tmp_path / "more.csv")
    nmf("fit --data t.csv --labels L.csv --rank 2 -o m.npz")
    for line in (
        "fit --data t.csv --rank 2 -o toy.npz",
        "fit --data t.csv --rank 2 -o other.npz --plot mine.png",
        "transform m.npz t.csv -o codes.npy",
        "transform m.npz t.csv -o notes.csv",
        "predict m.npz t.csv -o more.csv",
    ):
        nmf(line, "--force")
        nmf(f"{line} --force")
    assert np.load(tmp_path / "codes.npy").std() > 0 and "basis" in np.load(tmp_path / "toy.npz")


@pytest.mark.slow
def test_a_command_replaces_its_own_output_also_inside_its_input(nmf, tmp_path):
    save_images(tmp_path / "photos", pictures())
    (tmp_path / "empty.csv").touch()
    for rank in (2, 3):
        for kind in ("png", "pdf", "svg"):
            assert "32 samples" in nmf(f"fit --data photos --rank {rank} -o photos/m.npz --plot photos/m.{kind}").stderr
        for line in (
            "transform photos/m.npz photos -o c.npy",
            "transform photos/m.npz photos -o c.csv",
            "predict photos/m.npz photos -o empty.csv",
        ):
            nmf(line)
        assert np.load(tmp_path / "c.npy").shape == (32, rank)


def test_a_wrong_suffix_is_refused_with_the_command_that_gives_it(nmf, tmp_path):
    nmf("fit -o W.csv", "nmf transform MODEL DATA -o")
    nmf("predict m.npz t.csv -o labels.json", "--json")
    nmf("transform m.npz t.csv -o codes.npz", ".csv or .npy")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for name in ("pipe", "loop"):
        nmf(f"fit -o {name}", "no ordinary file")


def test_names_reach_the_model_file(nmf, tmp_path):
    nmf("fit --data t.csv --rank 2 -o model.lam0.1")
    with np.load(tmp_path / "model.lam0.1") as model:
        assert (model["sample_names"][3], model["feature_names"][-1]) == ("s3", "f11")
        assert str(tmp_path) not in str(model["meta"])


@pytest.mark.slow
def test_a_report_replaces_only_an_unedited_report(nmf, tmp_path):
    nmf("eval --data t.csv --labels L.csv --method raw,pca --rank 2 --repeats 2")
    (paper := tmp_path / "paper").mkdir()
    for name, kind in (("report.tex", "tex"), ("results.csv", "csv"), ("results.json", "json")):
        (paper / name).write_text("my own work\n")
        nmf(f"report -o paper --format html,{kind}", f"{name} exists")
    nmf("report -o paper --format all --force")
    nmf("report -o paper --format all")
    (paper / "report.tex").write_text(
        (paper / "report.tex").read_text().replace("\\begin{table}", "Mine.\\begin{table}")
    )
    nmf("report -o paper --format tex", "has been edited")
    Image.new("L", (4, 4)).save(next(paper.glob("figures/*.png")))
    nmf("report -o paper --format png", "--force")


@pytest.mark.slow
def test_saliency_removes_only_its_own_masks(nmf, tmp_path):
    for folder in ("frames", "masks/.git"):
        (tmp_path / "ds" / folder).mkdir(parents=True)
    (tmp_path / "ds/masks/.git/HEAD").write_text("mine")
    for i, frame in enumerate(action_frames("hop", count=12), 1):
        Image.fromarray(frame).save(tmp_path / f"ds/frames/{i:06}.png")
    for name in ("000001.png", "000099.png"):
        Image.new("L", (64, 48), 255).save(tmp_path / "ds/masks" / name)
    nmf("saliency ds/frames -o ds", "not masks of an earlier run")
    nmf("saliency ds/frames -o ds --force")
    (tmp_path / "ds/masks/000099.png").unlink()
    (tmp_path / "ds/frames/000012.png").unlink()
    nmf("saliency ds/frames -o ds")
    assert len(list(tmp_path.glob("ds/masks/*.png"))) == 11 and (tmp_path / "ds/masks/.git/HEAD").exists()
    nmf("saliency ds/masks -o ds --force", "also an input")


def test_options_never_change_what_a_known_name_means(nmf):
    nmf("prepare digits --labels none", "nmf prepare mine --from digits --labels")
    nmf("fit --labels none --shape none --rank 2")
    assert "no labels" in nmf("prepare mine --from digits --labels none").stdout
    assert "(8 × 8 pixels), values 0 to 16, 10 classes" in nmf("fit --rank 2").stderr


@pytest.mark.slow
def test_preparing_again_says_so_and_replaces_every_size(nmf, tmp_path):
    save_images(tmp_path / "four", pictures())
    save_images(tmp_path / "three", pictures(classes=3))
    for size in ("4x4", "6x6"):
        assert "replaced" not in nmf(f"prepare mine --from four --size {size}").stderr
    assert nmf("prepare mine --from three --size 4x4").stderr.count("replaced the earlier mine") == 2
    assert [entry["samples"] for entry in json.loads(nmf("datasets --json").stdout)["prepared"]] == [24, 24]
    assert "16 features" in nmf("fit --data mine --rank 2").stderr
    assert nmf("prepare mine --from t.csv").stderr.count("removed the earlier mine") == 2


@pytest.mark.slow
def test_a_prepared_name_does_not_hide_a_changed_folder(nmf, tmp_path):
    save_images(tmp_path / "photos", pictures())
    nmf("prepare photos --from photos")
    nmf("fit --data photos --rank 2")
    shutil.rmtree(tmp_path / "photos/c3")
    nmf("fit --data photos --rank 2", "./photos for the files, or prepared:photos")
    assert "24 samples" in nmf("fit --data ./photos --rank 2").stderr
    assert "32 samples" in nmf("fit --data prepared:photos --rank 2").stderr
    nmf("prepare mine --from t.csv --labels L.csv")
    for _ in range(2):
        nmf("eval --data mine --method raw --repeats 1 --out mine")


def test_an_input_behind_a_link_is_safe_even_by_force(nmf, tmp_path):
    save_images(tmp_path / "disk", pictures())
    (tmp_path / "photos").mkdir()
    for folder in (tmp_path / "disk").iterdir():
        (tmp_path / "photos" / folder.name).symlink_to(folder)
    nmf("fit --data photos --plot disk/c0/1.png --force", "also an input")
    (tmp_path / "loop.npz").symlink_to("loop.npz")
    nmf("fit --data photos -o loop.npz", "no ordinary file")


def test_an_output_in_the_source_folder_does_not_make_a_prepared_set_stale(nmf, tmp_path):
    save_images(tmp_path / "photos", pictures())
    nmf("prepare photos --from photos")
    nmf("fit --data photos --rank 2 -o photos/m.npz")
    nmf("fit --data photos --rank 2")
    (tmp_path / "photos/c0/1.png").unlink()
    nmf("fit --data photos --rank 2", "has changed since it was prepared")

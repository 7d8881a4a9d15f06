"""An output replaces a file only if the same command wrote it, and it is unchanged since."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nmfcli.core.errors import InputError
from nmfcli.outputs import Outputs
from tests.support import action_frames, blobs, pictures, save_images

# Each command that writes, and the files that it makes in `out`.
COMMANDS = {
    "fit": ("fit --data t.csv --rank 2 -o out/m.npz --plot out/m.png", ["m.npz", "m.png"]),
    "transform to csv": ("transform m.npz t.csv -o out/c.csv", ["c.csv"]),
    "transform to npy": ("transform m.npz t.csv -o out/c.npy", ["c.npy"]),
    "predict": ("predict m.npz t.csv -o out/p.csv", ["p.csv"]),
    "reconstruct to csv": ("reconstruct m.npz t.csv -o out/r.csv", ["r.csv"]),
    "reconstruct to npy": ("reconstruct m.npz t.csv -o out/r.npy", ["r.npy"]),
    "reconstruct to pictures": ("reconstruct photos.npz photos -o out", ["000002.png"]),
    "inspect": ("inspect m.npz -o out", ["basis.csv", "coefficients.csv", "model.html"]),
    "rank": ("rank --data t.csv --rank 2-3 --restarts 2 -o out", ["clusters.csv", "rank.html"]),
    "report": ("report --format csv,json,md -o out", ["results.csv", "scores.csv", "results.json", "report.md"]),
    "saliency": ("saliency frames -o out", ["preview.png", "masks/000002.png"]),
}


@pytest.fixture
def run(nmf, tmp_path):
    """Runs a line with a record of its own, beside a table `t.csv`."""
    X, y = blobs()
    pd.DataFrame(X).add_prefix("f").assign(label=y).to_csv(tmp_path / "t.csv", index_label="sample_id")
    return lambda line, code=0, store=".store": nmf(
        *line.split(), code=code, env={"NMF_DATA_DIR": str(tmp_path / store)}
    )


def prepare_for(line, run, folder):
    if " m.npz" in line:
        run("fit --data t.csv --rank 2 -o m.npz")
    if "photos" in line:
        save_images(folder / "photos", pictures(classes=2, each=2))
        run("fit --data photos --rank 2 -o photos.npz")
    if line.startswith("report"):
        run("eval --data t.csv --method raw --repeats 2")
    if "frames" in line:
        (folder / "frames").mkdir()
        for i, frame in enumerate(action_frames("hop", count=8)):
            Image.fromarray(frame).save(folder / f"frames/{i}.png")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edited(content):
    """The same length, header, size and marks, with one byte changed."""
    place = len(content) // 2
    return content[:place] + (b"7" if content[place] != ord("7") else b"8") + content[place + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_no_imitation_and_no_edited_output_is_lost(run, tmp_path, command):
    line, names = COMMANDS[command]
    prepare_for(line, run, tmp_path)
    run(line)
    run(line)
    for name in names:
        path = tmp_path / "out" / name
        output = path.read_bytes()
        path.write_bytes(edited(output))
        before = contents(tmp_path / "out")
        assert "--force" in run(line, code=2).stderr and contents(tmp_path / "out") == before
        path.write_bytes(output)
    # The closest imitation is a copy under another name, which the user made and nmf did not.
    shutil.copytree(tmp_path / "out", tmp_path / "mine")
    before = contents(tmp_path / "mine")
    again = line.replace("-o out", "-o mine").replace("out/", "mine/")
    assert "--force" in run(again, code=2).stderr and contents(tmp_path / "mine") == before
    run(f"{again} --force")
    run(again)


def test_a_table_with_the_header_of_a_reconstruction_is_safe(run, tmp_path):
    table = pd.read_csv(tmp_path / "t.csv", index_col=0).drop(columns="label")
    for month, factor in (("jan", 1), ("feb", 2), ("mar", 3)):
        (factor * table).to_csv(tmp_path / f"{month}.csv")
    run("fit --data jan.csv --rank 2 -o m.npz")
    assert "--force" in run("reconstruct m.npz feb.csv -o mar.csv", code=2).stderr
    assert np.allclose(pd.read_csv(tmp_path / "mar.csv", index_col=0), 3 * table)


def test_one_command_does_not_replace_anothers_output(run):
    run("fit --data t.csv --rank 2 -o m.npz")
    run("transform m.npz t.csv -o codes.csv")
    assert "nmf predict did not write it" in run("predict m.npz t.csv -o codes.csv", code=2).stderr


@pytest.mark.slow
def test_losing_the_record_costs_only_force_also_inside_an_input_folder(run, tmp_path):
    save_images(tmp_path / "photos", pictures(classes=2, each=2))
    lines = (
        "fit --data photos --rank 2 -o photos/m.npz --plot photos/m.png",
        "transform photos/m.npz photos -o photos/c.csv",
        "reconstruct photos/m.npz photos -o photos/seen",
    )
    for line in lines:
        run(line)
    shutil.rmtree(tmp_path / ".store")
    for line in lines:
        assert "--force" in run(line, code=2).stderr
        assert "4 samples" in run(f"{line} --force").stderr


@pytest.mark.slow
def test_a_table_in_an_input_folder_is_safe_even_by_force_and_a_model_there_is_no_data(run, tmp_path):
    (tmp_path / "set").mkdir()
    shutil.copy(tmp_path / "t.csv", tmp_path / "set")
    for _ in range(2):
        run("fit --data set --rank 2 -o set/m.npz --plot set/m.png")
    assert "also an input" in run("reconstruct set/m.npz set -o set/t.csv --force", code=2).stderr


def test_a_record_that_cannot_be_kept_stops_nothing(run):
    assert "will need --force" in run("fit --data t.csv --rank 2 -o m.npz", store="t.csv/store").stderr
    run("fit --data t.csv --rank 2 -o m.npz --force", store="t.csv/store")


@pytest.mark.slow
def test_a_page_is_known_by_its_seal_on_another_machine(run, tmp_path):
    run("eval --data t.csv --method raw --repeats 2")
    run("report")
    shutil.move(tmp_path / "results", tmp_path / "copied")
    run("report copied", store=".other")
    page = tmp_path / "copied/report/report.html"
    page.write_text(page.read_text().removesuffix("\n") + " My remark.\n")
    run("report copied", code=2, store=".other")


def test_commands_that_write_at_once_all_succeed(tmp_path):
    def write(number):
        outputs = Outputs("transform")
        for path in (tmp_path / "shared.csv", tmp_path / f"{number}.csv"):
            outputs.add(path)
            outputs.require_harmless()
            outputs.write(path, f"{number}\n")

    for _ in range(2):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(write, range(100)))
    assert len(list(tmp_path.iterdir())) == 101 and int((tmp_path / "shared.csv").read_text()) in range(100)


def test_a_file_that_is_saved_while_the_command_works_is_safe(tmp_path):
    outputs = Outputs("fit")
    outputs.add(tmp_path / "m.npz")
    outputs.require_harmless()
    (tmp_path / "m.npz").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        outputs.write(tmp_path / "m.npz", b"model")
    assert contents(tmp_path) == {tmp_path / "m.npz": b"mine"}

import csv
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from nmfcli.runner.layers import OPTIONS
from tests.support import pictures, save_images, toy_file

COMMANDS = (
    "prepare",
    "datasets",
    "methods",
    "fit",
    "transform",
    "predict",
    "inspect",
    "reconstruct",
    "rank",
    "eval",
    "run",
    "status",
    "report",
    "saliency",
)


@pytest.mark.slow
def test_fit_saves_a_model_that_plain_numpy_opens(nmf, tmp_path):
    done = nmf("fit", "--method", "dsnmf", "--plot", "basis.png", "--json")
    facts = json.loads(done.stdout)
    assert "digits" in done.stderr and (facts["method"], facts["rank"], facts["converged"]) == ("dsnmf", 16, True)
    assert len(facts["objective"]) == facts["iterations"] and facts["model"].startswith("results/models/")
    X = load_digits().data
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    with np.load(tmp_path / facts["model"], allow_pickle=False) as model:
        error = np.linalg.norm(X - model["coefficients"] @ model["basis"]) / np.linalg.norm(X)
    assert error == pytest.approx(facts["relative_error"], rel=1e-4) and Image.open(tmp_path / "basis.png").width > 500
    transform = ("transform", facts["model"], "digits", "-o", "codes.npy")
    assert "non-negative" in nmf(*transform).stderr and np.load(tmp_path / "codes.npy").min() == 0
    assert "can be negative" in nmf(*transform, "--encoder", "pinv").stderr
    assert np.load(tmp_path / "codes.npy").shape == (1797, 16) and np.load(tmp_path / "codes.npy").min() < 0


@pytest.mark.slow
def test_predict_labels_samples_that_the_fit_has_not_seen(nmf, tmp_path):
    X, y = load_digits(return_X_y=True)
    np.savez(tmp_path / "old.npz", X=X[::2], y=y[::2])
    np.save(tmp_path / "new.npy", X[1::2])
    nmf("fit", "--data", "old.npz", "--method", "dsnmf", "--rank", 16, "-o", "model.npz")
    labels = [int(line.split("\t")[1]) for line in nmf("predict", "model.npz", "new.npy").stdout.splitlines()]
    assert 0.93 < np.mean(labels == y[1::2]) < 1
    assert "10 components, one for each class" in nmf("fit", "--method", "drnmf", "--rank", 25).stderr


@pytest.mark.slow
def test_new_images_get_the_models_own_size_and_class_names(nmf, tmp_path):
    folder = save_images(tmp_path / "photos", pictures())
    nmf("prepare", "photos here", "--from", folder, "--size", "6x5")
    assert "photos here: 32 samples, 30 features" in nmf("datasets").stdout
    nmf("fit", "--data", "photos here", "--method", "drnmf", "--blocks", "2x1", "--tune", "-o", "model.npz")
    Image.open(folder / "c2/17.png").resize((50, 60)).convert("RGB").save(tmp_path / "=new.jpg")
    assert (
        nmf("predict", "model.npz", "=new.jpg", "photos/c0/1.png", "-o", "labels.csv").stdout
        == "=new.jpg\tc2\nphotos/c0/1.png\tc0\n"
    )
    assert (tmp_path / "labels.csv").read_text() == "sample,label\n'=new.jpg,c2\nphotos/c0/1.png,c0\n"


@pytest.mark.slow
def test_the_leukaemia_tables_codes(nmf, raw, tmp_path):
    table = raw / "text/ALL_AML_data.txt"
    nmf(
        "fit",
        "--method",
        "kl-nmf",
        "--data",
        table,
        "--samples",
        "columns",
        "--rank",
        3,
        "--encoder",
        "nnls",
        "-o",
        "model.npz",
    )
    nmf("transform", "model.npz", table, "-o", "codes.csv")
    rows = list(csv.DictReader((tmp_path / "codes.csv").open()))
    assert len(rows) == 38 and min(float(row["code_3"]) for row in rows) >= 0
    assert "without labels" in nmf("predict", "model.npz", table, code=2).stderr
    assert "also an input" in nmf("transform", "model.npz", "codes.csv", "-o", "codes.csv", code=2).stderr


def test_evals_json_and_the_note_on_the_cap(nmf, tmp_path):
    done = nmf(
        "eval",
        "--data",
        toy_file(tmp_path),
        "--repeats",
        2,
        "--rank",
        "2,3",
        "--max-iter",
        5,
        "--set",
        "lam=1e-1",
        "--json",
    )
    rows = json.loads(done.stdout)["results"]
    assert [(row["method"], row["rank"]) for row in rows] == [
        ("raw", None),
        ("nmf", 2),
        ("nmf", 3),
        ("dsnmf", 2),
        ("dsnmf", 3),
    ]
    assert (rows[4]["params"]["lam"], rows[4]["encoder"], rows[4]["iterations"], rows[4]["converged"]) == (
        0.1,
        "regression",
        5,
        0,
    )
    assert rows[4]["balanced_accuracy"] == pytest.approx(rows[4]["mean"]) and rows[4]["seconds"] > 0  # equal classes
    assert done.stderr.count("--max-iter") == 1
    again = json.loads(nmf(*rows[4]["command"].split()[1:], "--json").stdout)
    assert again["tasks"]["computed"] == 0 and again["results"][0]["scores"] == rows[4]["scores"]


def test_the_reported_error_and_sparseness_are_the_stored_factors(nmf, tmp_path):
    base = ("--data", toy_file(tmp_path), "--method", "nmf", "--rank", 4, "--normalize", "none", "--repeats", 1)
    (row,) = json.loads(nmf("eval", *base, "--json").stdout)["results"]
    (task,), (model,) = (tmp_path.glob(f"results/{folder}/*/*") for folder in ("tasks", "task-models"))
    X = np.delete(np.load(tmp_path / "toy.npz")["X"], json.loads(task.read_text())["queries"], axis=0)
    H, W = (np.load(model)[name] for name in ("coefficients", "basis"))
    assert row["relative_error"] == pytest.approx(np.linalg.norm(X - H @ W) / np.linalg.norm(X), rel=1e-4)
    for name, F in (("basis_sparseness", W), ("coefficient_sparseness", H)):
        root = np.sqrt(F.shape[1])
        assert row[name] == pytest.approx(np.mean(root - F.sum(axis=1) / np.linalg.norm(F, axis=1)) / (root - 1), 1e-4)


@pytest.mark.slow
def test_tuned_values_are_shown_and_clustering_has_five_metrics(nmf, tmp_path):
    base = ("eval", "--data", toy_file(tmp_path), "--repeats", 2)
    assert "gnmf tuned at rank 3 chose lam" in nmf(*base, "--method", "gnmf", "--rank", 3, "--tune").stdout
    rows = json.loads(nmf(*base, "--task", "cluster", "--json").stdout)["results"]
    assert [(row["method"], row["rank"], row["metric"]) for row in rows][:10] == [
        (*own, metric)
        for own in (("raw", None), ("nmf", 3))
        for metric in ("accuracy", "nmi", "ari", "purity", "f_score")
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit --method dsnfm", "Did you mean 'dsnmf'"),
        ("fit --rank 65", "limit is 64"),
        ("fit --rank 2,3", "lists are for nmf eval"),
        ("fit --data gone.csv", "no such file"),
        ("fit --set l1", "NAME=VALUE"),
        ("fit -o .", "is a folder"),
        ("eval --data nan.npy", "NaN"),
        ("eval --data negative.npz", "--negatives clip"),
        ("eval --rank 0", "rank must be"),
        ("eval --repets 2", "--repeats"),
        ("eval --train 500", "class '8'"),
        ("eval --out nan.npy", "is a file"),
        ("prepare mine", "--from"),
        ("prepare ar", "Get it from"),
        ("report", "no results"),
        ("report --format htlm", "Did you mean 'html'"),
        ("run gone.yaml", "cannot read"),
        ("run gone.yaml --shard 3/3", "I from 0"),
        ("predict nan.npy digits", "not an nmfcli model"),
        ("methods nfm", "'nmf'"),
        ("evl", "evl"),
    ],
)
def test_bad_input_is_exit_code_2_and_a_cause_before_any_work(nmf, tmp_path, line, cause):
    np.save(tmp_path / "nan.npy", [[1, np.nan]])
    np.savez(tmp_path / "negative.npz", X=-np.eye(4), y=[0, 0, 1, 1])
    done = nmf(*line.split(), code=2)
    message = done.stderr[done.stderr.index("error: ") :]
    assert cause in message and message.count("\n") <= 2 and not done.stdout and not (tmp_path / "results").exists()


def imported(*args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nmfcli", *args], capture_output=True, text=True, check=True
    )
    return done.stdout, {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    "args", [["--version"], ["--help"], *([command, "--help"] for command in COMMANDS)], ids=" ".join
)
def test_help_has_an_example_and_imports_nothing_heavy(args):
    text, modules = imported(*args)
    assert ("Example:" if "--help" in args else "nmf 0.") in text
    assert "typer" in modules and not modules & {"numpy", "scipy", "sklearn", "pandas", "matplotlib", "torch"}


def test_the_commands_options_are_the_experiment_files_keys(nmf):
    flags = set(re.findall(r"^  --([\w-]+)", nmf("eval", "--help").stdout, re.M))
    others = {"data", "set", "grid", "method", "out", "jobs", "device", "force", "debug", "json"}
    assert {name.replace("-", "_") for name in flags - others} == set(OPTIONS) - {"data_hash"}


@pytest.mark.slow
def test_a_missing_extra_is_named(nmf, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules.update(cv2=None, transformers=None)")
    for line, extra in (("saliency . -o out", "[video]"), ("fit --method dnn-drnmf", "[deep]")):
        assert extra in nmf(*line.split(), code=2, env={"PYTHONPATH": str(tmp_path)}).stderr


@pytest.mark.slow
def test_a_closed_pipe_stops_the_output_and_not_the_work(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "nmfcli", "eval", "--method", "raw", "--repeats", "3"]
    assert subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)
    assert len(list(tmp_path.glob("results/tasks/*/*.json"))) == 3


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(tmp_path):
    main, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "nmfcli", "fit"], cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(main, 4096):
                shown += chunk
    os.close(main)
    assert "fitting" in shown.decode() and "━" in shown.decode()

import json
import shutil

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.evaluation.results import Result
from nmfcli.runner.store import Store
from tests.support import toy_file


def run(nmf, *args, **options):
    return json.loads(nmf(*args, "--json", **options).stdout)


def test_a_result_is_json_and_any_damage_makes_it_pending(tmp_path):
    store, key = Store(tmp_path), "ab" * 16
    store.put(Result(task=key, trained=2, tested=2, scores={"accuracy": 50.0}, predictions=[1, 2]))
    (path,) = tmp_path.rglob("*.json")
    whole = path.read_bytes()
    assert json.loads(whole)["predictions"] == store.get(key, details=True).predictions == [1, 2]
    for damaged in [whole[:size] for size in range(len(whole))] + [whole.replace(b"50.0", b"90.0")]:
        path.write_bytes(damaged)
        assert store.get(key) is None


def test_a_newer_format_is_refused_not_recomputed(tmp_path, monkeypatch):
    store = Store(tmp_path)
    with monkeypatch.context() as newer:
        newer.setattr("nmfcli.runner.store.FORMAT", 99)
        store.put(Result(task="ab" * 16, trained=2, tested=2))
    with pytest.raises(InputError, match="newer nmfcli"):
        store.get("ab" * 16)


@pytest.mark.slow
def test_nothing_is_computed_twice_and_evals_add_up(nmf, tmp_path):
    base = ("eval", "--data", toy_file(tmp_path), "--rank", 3, "--method")
    few = run(nmf, *base, "nmf", "--repeats", 2)
    more = run(nmf, *base, "raw,nmf", "--repeats", 3)
    assert more["tasks"] == {"computed": 4, "cached": 2, "failed": 0}
    assert more["results"][1]["scores"][:2] == few["results"][0]["scores"]
    assert run(nmf, *base, "nmf", "--repeats", 1)["tasks"] == {"computed": 0, "cached": 1, "failed": 0}
    run(nmf, *base, "nmf", "--repeats", 2, "--solver", "mu")
    rows = run(nmf, "report")["results"]
    assert [(row["method"], row["solver"], row["n"]) for row in rows] == [
        ("nmf", "sketch", 3),
        ("raw", None, 3),
        ("nmf", "mu", 2),
    ]
    assert rows[0]["std"] == pytest.approx(np.std(rows[0]["scores"], ddof=1))
    assert len(list((tmp_path / "results/task-models").rglob("*.npz"))) == 3


def test_a_newer_run_of_a_name_supersedes_the_older(nmf, grid):
    run(nmf, "run", grid)
    grid.write_text(grid.read_text().replace("[2, 3]", "[3]"))
    assert run(nmf, "run", grid)["tasks"]["cached"] == 12
    report = run(nmf, "report")
    assert {row["rank"] for row in report["results"]} == {None, 3} and report["tasks"]["superseded"] == 8


@pytest.mark.slow
def test_a_set_prepared_again_supersedes_its_results_but_a_namesake_does_not(nmf, tmp_path):
    env = {"NMF_DATA_DIR": str(tmp_path / "data")}
    for seed, methods in ((0, "raw,pca"), (1, "raw")):
        nmf("prepare", "mine", "--from", toy_file(tmp_path, seed=seed), env=env)
        assert run(nmf, "eval", "--data", "mine", "--method", methods, "--repeats", 2, env=env)["tasks"]["cached"] == 0
    run(nmf, "eval", "--data", toy_file(tmp_path, "mine.npz", seed=2), "--method", "raw", "--repeats", 2, env=env)
    report = run(nmf, "report")
    assert [row["method"] for row in report["results"]] == ["raw", "raw"] and report["tasks"]["superseded"] == 4
    assert len({row["data"]["title"] for row in report["results"]}) == 2


@pytest.mark.slow
def test_workers_and_shards_give_identical_scores_and_folders_merge_by_copying(nmf, grid, scores, tmp_path):
    nmf("run", grid, "--jobs", 1, "--out", "one", env={"OMP_NUM_THREADS": "2"})
    nmf("run", grid, "--jobs", 2, "--out", "two")
    assert run(nmf, "run", grid, "--dry-run") == {"total": 20, "done": 0, "failed": 0, "pending": 20}
    assert not (tmp_path / "results").exists()
    computed = 0
    for i in range(3):
        computed += run(nmf, "run", grid, "--shard", f"{i}/3", "--out", f"part{i}")["tasks"]["computed"]
        shutil.copytree(tmp_path / f"part{i}", tmp_path / "results", dirs_exist_ok=True)
        status = run(nmf, "status", grid)
        assert (status["done"], status["pending"]) == (computed, 20 - computed)
        assert ("incomplete" in nmf("report", "--format", "none").stdout) == (i < 2)
    assert scores("one") == scores("two") == scores()


@pytest.mark.slow
def test_targets_are_checked(nmf, grid):
    text = grid.read_text()
    grid.write_text(text + "targets:\n- {of: {method: nmf, rank: 3}, at_least: 30}\n")
    assert "met    method=nmf rank=3" in nmf("run", grid, "--check").stdout
    for target in ("{of: {method: nmf, rank: 3}, above: {method: dsnmf}, by: 60}", "{of: {method: nmf}, at_least: 1}"):
        grid.write_text(f"{text}targets:\n- {target}\n")
        assert "MISSED" in nmf("run", grid, "--check", code=1).stdout

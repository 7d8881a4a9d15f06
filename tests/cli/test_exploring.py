"""From a matrix to an answer: `rank`, `inspect` and `reconstruct`."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nmfcli.evaluation.consensus import measure_agreement
from nmfcli.selection.rank_choice import suggested_rank
from tests.solvers.test_losses import off, planted
from tests.support import pictures, save_images


def topics(folder, name="counts.csv"):
    """Three kinds of samples with three markers each, and a feature that is large in all."""
    rng, kinds = np.random.default_rng(0), np.arange(45) % 3
    means = np.hstack([np.repeat(np.eye(3), 3, axis=1) * 30 + 1, np.full((3, 1), 200)])
    columns = [f"{kind}{i}" for kind in "abc" for i in "xyz"] + ["everywhere"]
    table = pd.DataFrame(rng.poisson(means[kinds] * rng.uniform(0.5, 2, (45, 1))), columns=columns)
    table.set_axis([f"cell {i}x" for i in range(45)]).rename_axis("cell").to_csv(folder / name)
    return kinds


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "method"), [("gaussian", "nmf"), ("poisson", "kl-nmf")])
def test_rank_finds_a_planted_rank_and_auto_agrees(nmf, tmp_path, noise, method):
    rng, truth = np.random.default_rng(1), 5 * planted(60, 40, 4)
    np.save(tmp_path / "x.npy", rng.poisson(truth) if noise == "poisson" else abs(rng.normal(truth, 1)))
    found = json.loads(nmf("rank", "--data", "x.npy", "--method", method, "--json").stdout)
    assert found["suggested"] == 4 and found["clear"]
    assert [line["rank"] for line in found["ranks"]] == list(range(1, 11))
    assert found["ranks"][3]["stability"] > found["ranks"][-1]["stability"]
    assert json.loads(nmf("fit", "--data", "x.npy", "--method", method, "--rank", "auto", "--json").stdout)["rank"] == 4


@pytest.mark.slow
def test_rank_writes_clusters_resumes_and_runs_in_shards(nmf, tmp_path):
    kinds, command = topics(tmp_path), ("rank", "--data", "counts.csv", "--rank", "2-4", "--restarts", 4, "--json")
    whole = json.loads(nmf(*command, "-o", "rank").stdout)
    clusters = pd.read_csv(tmp_path / "rank/clusters.csv", index_col=0)
    assert list(clusters) == ["2", "3", "4"] and clusters.index[7] == "cell 7x"
    assert len(set(zip(clusters["3"], kinds, strict=True))) == clusters["3"].nunique() == 3
    assert (tmp_path / "rank/rank.html").read_text().count("<img") == 2
    for shard in ("0/2", "1/2"):
        nmf(*command, "--out", "shards", "--shard", shard)
    joined = json.loads(nmf(*command, "--out", "shards", "-o", "rank").stdout)
    assert joined["ranks"] == whole["ranks"] and joined["tasks"] == {"computed": 0, "cached": 12, "failed": 0}
    assert "#SBATCH" in nmf(*command[:-1], "--out", "queue", "--backend", "slurm", "--dry-run").stdout
    assert "counts" in nmf("report", "shards").stdout


def test_the_suggestion_is_the_smallest_rank_that_is_level_with_the_best():
    noise = np.random.default_rng(0).normal(0, 0.3, (4, 20))
    errors = dict(zip((2, 3, 4, 5), np.array([[20], [10], [9.98], [12]]) + noise, strict=True))
    errors[3][:3] = 19, 20, np.inf  # poor minima and a failure
    assert suggested_rank(errors, noise_share=0) == 3


def test_agreement_ignores_the_order_of_components():
    basis, codes = np.eye(3), np.eye(3)[np.arange(9) % 3]
    same = measure_agreement([(basis[order], codes[:, order]) for order in ([0, 1, 2], [2, 0, 1])])
    assert (same.cophenetic, same.dispersion, same.stability) == pytest.approx((1, 1, 1))
    other = measure_agreement([(basis, codes), (basis + 1, np.eye(3)[np.arange(9) // 3])])
    assert other.dispersion == pytest.approx(45 / 81) and other.stability == pytest.approx(2 / 6**0.5)


@pytest.mark.slow
def test_inspect_names_specific_features_and_writes_the_factors(nmf, tmp_path):
    kinds = topics(tmp_path)
    fitted = json.loads(
        nmf("fit", "--data", "counts.csv", "--rank", 3, "-o", "m.npz", "--plot", "m.png", "--json").stdout
    )
    for _ in range(2):  # it replaces its own output
        found = json.loads(nmf("inspect", "m.npz", "--top", 3, "-o", "model", "--json").stdout)
    assert sorted("".join(name[0] for name in own["top"]) for own in found["components"]) == ["aaa", "bbb", "ccc"]
    assert sum(own["share"] for own in found["components"]) == pytest.approx(1)
    for own in found["components"]:
        assert {"abc"[kinds[int(name[5:-1])]] for name in own["samples"]} == {own["top"][0][0]}
    table, basis, codes = (
        pd.read_csv(tmp_path / name, index_col=0)
        for name in ("counts.csv", "model/basis.csv", "model/coefficients.csv")
    )
    assert off(codes @ basis, table) == pytest.approx(fitted["relative_error"], rel=1e-3)
    assert "Each component over all the features" in (tmp_path / "model/model.html").read_text()
    assert np.asarray(Image.open(tmp_path / "m.png").convert("L")).std() > 20


@pytest.mark.slow
def test_the_page_suits_the_data_and_keeps_text_as_text(nmf, tmp_path):
    values = planted(30, 20, 2)
    pd.DataFrame(values, columns=400.5 + 10 * np.arange(20)).to_csv(tmp_path / "spectra.csv", index=False)
    pd.DataFrame(values[:, :3], columns=["<i>a", r"$\x$", "=1+1"]).to_csv(tmp_path / "odd.csv", index=False)
    for data, title in (("spectra.csv", "Basis vectors"), ("digits", "Basis images"), ("odd.csv", "&lt;i&gt;a")):
        nmf("fit", "--data", data, "--rank", 2, "-o", "m.npz")
        nmf("inspect", "m.npz", "-o", "model")
        assert title in (tmp_path / "model/model.html").read_text()
    assert "'=1+1" in (tmp_path / "model/basis.csv").read_text()
    nmf("fit", "--data", "digits", "-o", "m.npz")
    assert json.loads(nmf("reconstruct", "m.npz", "digits", "-o", "x.npy", "--json").stdout)["error"] < 30
    nmf("fit", "--data", "digits", "--method", "lda", "-o", "m.npz")
    assert "method: lda" in nmf("inspect", "m.npz", "-o", "control").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps", [(), ("--loss", "huber"), ("--loss", "beta:0.5"), ("--preprocess", "scale", "--normalize", "l2")]
)
def test_reconstruct_fills_gaps_and_keeps_what_is_known(nmf, tmp_path, steps):
    truth = planted(80, 30, 3)
    gaps = np.random.default_rng(0).random(truth.shape) < 0.2
    pd.DataFrame(np.where(gaps, np.nan, truth)).add_prefix("f").to_csv(tmp_path / "gaps.csv", index=False)
    assert "--missing ignore" in nmf("fit", "--data", "gaps.csv", code=2).stderr
    nmf("fit", "--data", "gaps.csv", "--missing", "ignore", "--rank", 3, *steps, "-o", "m.npz")
    for _ in range(2):
        nmf("reconstruct", "m.npz", "gaps.csv", "-o", "filled.csv")
    filled = pd.read_csv(tmp_path / "filled.csv", index_col=0, float_precision="round_trip").to_numpy()
    assert np.array_equal(filled[~gaps], truth[~gaps]) and off(filled[gaps], truth[gaps]) < 0.02
    nmf("reconstruct", "m.npz", "gaps.csv", "-o", "gaps.csv", "--force", code=2)
    row = int(gaps.any(axis=1).argmax())
    lines = (tmp_path / "gaps.csv").read_text().splitlines()
    (tmp_path / "one.csv").write_text(f"{lines[0]}\n{lines[row + 1]}\n")
    nmf("reconstruct", "m.npz", "one.csv", "-o", "one.npy")
    np.testing.assert_allclose(np.load(tmp_path / "one.npy")[0], filled[row], rtol=1e-5)
    nmf("transform", "m.npz", "gaps.csv", "--missing", "ignore", "-o", "codes.npy")
    assert np.load(tmp_path / "codes.npy").min() >= 0


@pytest.mark.slow
def test_reconstruct_draws_each_image_beside_its_fit(nmf, tmp_path):
    data = pictures(shape=(16, 16), noise=0.05)
    save_images(tmp_path / "faces", data)
    nmf("fit", "--data", "faces", "--size", "16x16", "--rank", 4, "--loss", "cauchy", "-o", "m.npz")
    for _ in range(2):
        nmf("reconstruct", "m.npz", "faces", "-o", "pairs")
    files = sorted((tmp_path / "pairs").iterdir())
    assert len(files) == 32
    pair = np.asarray(Image.open(files[0]), float)
    assert off(pair[:, -128:], pair[:, :128]) < 0.1
    np.testing.assert_allclose(pair[::8, :128:8], data.samples[0][data.layout.pixels].astype(np.uint8), atol=1)


@pytest.mark.slow
def test_a_page_shows_the_specific_features_where_there_are_too_many_to_show_all(nmf, tmp_path):
    counts = np.random.default_rng(0).poisson(3, (12, 401))
    names = ["".join(letters) for letters in permutations("abcdef")][:401]
    pd.DataFrame(counts, columns=names).to_csv(tmp_path / "wide.csv", index=False)
    nmf("fit", "--data", "wide.csv", "--rank", 2, "-o", "m.npz")
    nmf("inspect", "m.npz", "-o", "model")
    assert "Specific features" in (tmp_path / "model/model.html").read_text()

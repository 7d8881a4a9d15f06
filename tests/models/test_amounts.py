"""Amounts and shares, the steps `variable` and `l1`, and the .h5ad output."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import nmfcli
from nmfcli.core.errors import InputError
from nmfcli.learners.steps import UnitSum
from nmfcli.learners.variable import fit_variable
from nmfcli.models.amounts import training_amounts
from nmfcli.models.model import load_model
from tests.conftest import ROOT
from tests.count_tables import COUNTS, DRAW, GENES, NAMES, misassigned, read, write

LOSSES = ["frobenius", "kl", "is", "beta:1.5", "huber", "cauchy", "correntropy"]
STEPS = ["--normalize l2", "--normalize l1", "--preprocess tfidf+scale --normalize l2", "--method minvol-nmf"]
VARIABLE = "--preprocess variable+scale --set variable.count=30 --normalize l1"


@pytest.mark.slow
@pytest.mark.parametrize("options", [*(f"--loss {loss}" for loss in LOSSES), *STEPS, VARIABLE, "--missing ignore"])
def test_amounts_add_up_to_the_fitted_total(command, options):
    counts = 0 * COUNTS + DRAW.clean * np.random.default_rng(0).gamma(1e3, 1e-3, COUNTS.shape)
    counts.mask(np.eye(60, 40, dtype=bool) & ("missing" in options)).to_csv("x.csv")
    command(f"fit --data x.csv --rank 4 {options} -o m.npz")
    command("reconstruct m.npz x.csv --all -o fitted.csv")
    fitted = read("fitted.csv")
    amounts, shares = (np.array(command(f"transform m.npz x.csv --units {u}")[u]) for u in ("amounts", "shares"))
    np.testing.assert_allclose(amounts.sum(axis=1), fitted.sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(shares * amounts.sum(axis=1, keepdims=True), amounts)
    assert np.median(np.abs(amounts.sum(axis=1) / counts.sum(axis=1) - 1)) < 0.1

    command("inspect m.npz -o m")
    np.testing.assert_allclose(amounts @ read("m/profiles.csv").values, fitted, rtol=1e-5, atol=1e-6)
    assert misassigned(read("m/amounts.csv"), amounts) < 3


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--loss kl", "--loss kl --normalize l1", VARIABLE.replace("+scale", "")])
def test_amounts_are_the_true_ones(command, options):
    write()
    command(f"fit --data x.csv --rank 4 --restarts 3 {options} -o m.npz")
    order = np.argsort([entry["match"] for entry in command("inspect m.npz --compare known.csv -o m")["components"]])
    assert misassigned(read("m/amounts.csv").values[:, order]) < 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fit", "transform", "reason"),
    [
        ("--preprocess log1p", "", "only after the step log1p"),
        ("--method semi-nmf", "", "negative values"),
        ("", "--encoder pinv", "can be negative"),
        ("--method pca", "", "not one factorization"),
    ],
)
def test_where_there_are_no_amounts_the_command_says_why(command, fit, transform, reason):
    write()
    command("fit --data x.csv --rank 4 -o m.npz")
    command("inspect m.npz -o m")
    command(f"fit --data x.csv --rank 4 {fit} -o m.npz")
    with pytest.raises(InputError, match=reason):
        command(f"transform m.npz x.csv --units amounts {transform}")
    command("inspect m.npz -o m")
    assert Path("m/amounts.csv").exists() == (not fit)


def test_an_older_model_that_normalised_does_not_pass_its_codes_off_as_amounts():
    with pytest.raises(InputError, match="too old"):
        training_amounts(load_model(ROOT / "tests/formats/1/models/nnls.npz").predictor)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_l1_gives_a_sum_of_one_and_takes_gaps_to_be_like_the_rest(form):
    scaled = UnitSum()(form(np.array([[1.0, 3, 0, 4], [0, 0, 0, 0], [np.nan, 1, 1, 1]])))
    expected = [[1 / 8, 3 / 8, 0, 1 / 2], [0, 0, 0, 0], [np.nan, 1 / 4, 1 / 4, 1 / 4]]
    np.testing.assert_allclose(scaled.toarray() if form is csr_array else scaled, expected)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("dispersion", [1e-6, 0.1])
def test_variable_keeps_the_markers_and_not_what_is_merely_large(form, dispersion):
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(0, 1.5, 400), (500, 1))
    markers = np.flatnonzero((means[0] > 0.3) & (means[0] < 2))[:30]
    means[:50, markers] *= 8
    means *= rng.lognormal(0, 0.5, (500, 1))
    counts = rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape)).astype(np.float32)
    assert set(np.flatnonzero(fit_variable(form(counts), 30).is_kept)) == set(markers)


@pytest.mark.slow
def test_a_model_after_variable_names_the_features_that_it_kept(command):
    write()
    command("fit --data x.csv --rank 4 --preprocess variable --set variable.count=12 -o m.npz --plot m.png")
    components = command("inspect m.npz -o m")["components"]
    kept = list(read("m/basis.csv"))
    assert kept == list(np.array(GENES)[fit_variable(COUNTS.values, 12).is_kept])
    assert {name for entry in components for name in entry["top"]} <= set(kept)


@pytest.mark.slow
def test_an_h5ad_file_keeps_its_cells_and_gains_the_results(command):
    anndata = pytest.importorskip("anndata")
    write()
    table = COUNTS.assign(extra=1.0).iloc[:, ::-1]
    obs = pd.DataFrame({"depth": np.arange(60.0)}, pd.Index(table.index, dtype=object))
    var = pd.DataFrame(index=pd.Index(table.columns, dtype=object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(csr_array(table.values), obs, var, uns={"note": "mine"}).write_h5ad("in.h5ad")
    command("fit --data x.csv --basis known.csv -o m.npz")
    model = nmfcli.load("m.npz")
    for source, units in (("in.h5ad", "amounts"), ("x.csv", "codes")):
        command(f"transform m.npz {source} --units {units} -o out.h5ad")
        cells = anndata.read_h5ad("out.h5ad")
        assert list(cells.obs_names) == list(COUNTS.index) and list(cells.uns["nmf"]["components"]) == NAMES
        fitted = pd.DataFrame(cells.obsm["X_nmf"] @ cells.varm["nmf"].T, columns=cells.var_names)
        np.testing.assert_allclose(fitted[GENES], model.reconstruct(COUNTS), rtol=1e-6)
        if source == "in.h5ad":
            assert cells.uns["note"] == "mine" and "depth" in cells.obs and not fitted["extra"].any()
            np.testing.assert_array_equal(cells.X.toarray(), table.values)
    with pytest.raises(InputError, match="also an input"):
        command("transform m.npz in.h5ad -o in.h5ad --force")

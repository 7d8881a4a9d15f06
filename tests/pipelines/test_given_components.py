"""`--basis` and `--init FILE`: given components, under every loss and from any layout."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import nmfcli
from nmfcli.core.arrays import unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.methods.fitting import factorize
from nmfcli.methods.guide import Guide
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.solvers.training import Training
from tests.count_tables import COUNTS, DRAW, KNOWN, NAMES, misassigned, read, write
from tests.places import every_device, fetched, put
from tests.support import scored, tasks_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LOSSES = ["frobenius", "kl", "beta:0.5", "is", "huber", "cauchy"]
HOLED = np.where(np.random.default_rng(0).random(DRAW.samples.shape) < 0.2, np.nan, DRAW.samples)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("known_count", [4, 3])
def test_known_components_stay_as_given_and_a_free_one_finds_the_rest(loss, known_count):
    samples = DRAW.clean * np.random.default_rng(0).gamma(1e3, 1e-3, DRAW.clean.shape)
    model = nmfcli.NMF(4, known_basis=KNOWN.values[:known_count], loss=loss, restarts=2).fit(samples)
    assert np.array_equal(model.components_[:known_count], KNOWN.values[:known_count])
    assert unit_rows(model.components_)[3] @ unit_rows(DRAW.basis)[3] > 0.995
    assert misassigned(model.amounts(samples)) < 2.5
    assert misassigned(model.coefficients_ * model.components_.sum(axis=1)) < 2.5


@pytest.mark.parametrize(
    ("method", "solver"),
    [(method, solver) for method in METHODS if method.minimises for solver in method.solvers],
    ids=lambda value: getattr(value, "name", value),
)
def test_every_solver_fits_the_codes_of_the_known_components_and_not_of_others(method, solver):
    training = Training(DRAW.samples, np.arange(60) % 2)
    known = DRAW.basis[:2] * 3000
    solving = SolverOptions(solver=solver, max_iter=20)
    fit = factorize(method, training, 4, {}, solving, random_stream(0), Guide(known=known))
    assert np.array_equal(fit.basis[:2], known)
    error = np.linalg.norm(DRAW.samples - fit.coefficients @ fit.basis) / np.linalg.norm(DRAW.samples)
    assert fit.summary.relative_error == pytest.approx(error, rel=1e-3)


@pytest.mark.slow
@every_device
@pytest.mark.parametrize("loss", ["frobenius", "kl", "cauchy"])
def test_a_device_gives_the_same_fit_with_known_components_and_a_consensus(place, loss):
    solving = SolverOptions(loss=loss, dtype="float64", max_iter=3, restarts=2, consensus=True)
    here, there = (
        fetched(
            factorize(
                METHODS[0], Training(put(HOLED, where)), 4, {}, solving, random_stream(0), Guide(KNOWN.values[:3])
            )
        )
        for where in ("numpy", place)
    )
    np.testing.assert_allclose(there.coefficients @ there.basis, here.coefficients @ here.basis, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("samples", [DRAW.samples, HOLED], ids=["whole", "gaps"])
def test_a_catalogue_larger_than_the_data_gives_each_sample_its_own_few(samples, form):
    others = np.random.default_rng(1).dirichlet(np.full(40, 0.3), 26)
    catalogue = np.vstack([DRAW.basis, others])
    truth = np.pad(DRAW.codes, ((0, 0), (0, 26)))[:20]
    pruned, plain = (
        nmfcli.NMF(known_basis=catalogue, encoder=name, missing="ignore").fit(form(samples[:20])).amounts(samples[:20])
        for name in ("auto", "nnls")
    )
    assert np.sum((pruned > 0) & (truth == 0)) <= 2 and np.sum((plain > 0) & (truth == 0)) > 100
    assert misassigned(pruned, truth) < min(1.5, misassigned(plain, truth) / 2)


def test_pruning_follows_even_noise_and_uncertainties():
    rng = np.random.default_rng(0)
    catalogue = rng.gamma(0.5, size=(20, 80))
    truth = np.pad(rng.uniform(1, 2, (100, 3)), ((0, 0), (0, 17)))
    model = nmfcli.NMF(known_basis=catalogue, encoder="pruned")
    deviations = np.where(rng.random((100, 80)) < 0.2, 3, 0.05)
    for noise, given in ((0.1, None), (deviations, deviations)):
        codes = model.fit_transform(np.maximum(rng.normal(truth @ catalogue, noise), 0), uncertainty=given)
        assert (codes[:, :3] > 0).all() and np.count_nonzero(codes[:, 3:]) <= 10


@pytest.mark.slow
@pytest.mark.parametrize("turn", [lambda table: table, lambda table: table.T], ids=["as is", "turned"])
def test_counts_on_a_known_basis_give_named_amounts_in_every_output(command, turn):
    write()
    turn(KNOWN.iloc[:, ::-1]).to_csv("known.csv")
    fit = command("fit --data x.csv --basis known.csv -o m.npz")
    assert (fit["rank"], fit["encoder"], fit["basis"]) == (4, "pruned", "known.csv")
    command("transform m.npz x.csv --units amounts -o a.csv")
    amounts = read("a.csv")
    assert list(amounts) == NAMES and list(amounts.index) == list(COUNTS.index) and misassigned(amounts) < 1.5
    np.testing.assert_allclose(amounts.sum(axis=1), COUNTS.sum(axis=1))
    assert [entry["name"] for entry in command("inspect m.npz -o m")["components"]] == NAMES
    np.testing.assert_allclose(read("m/amounts.csv"), amounts)
    np.testing.assert_allclose(read("m/basis.csv").loc[NAMES], KNOWN)
    assert command("transform m.npz x.csv")["components"] == list(read("m/coefficients.csv")) == NAMES


@pytest.mark.slow
@pytest.mark.parametrize("steps", ["--preprocess scale", "--normalize l1", "--preprocess variable+tfidf"])
def test_known_components_are_in_the_datas_units_whatever_the_steps(command, steps):
    write()
    count = "--set variable.count=30" if "variable" in steps else ""
    command(f"fit --data x.csv --basis known.csv {steps} {count} -o m.npz")
    command("inspect m.npz -o m")
    np.testing.assert_allclose(read("m/profiles.csv"), DRAW.basis)
    assert misassigned(read("m/amounts.csv")) < 3


@pytest.mark.slow
def test_a_models_own_profiles_serve_as_a_basis_and_are_their_own_nearest(command):
    write()
    command("fit --data x.csv --rank 4 --preprocess scale --restarts 3 -o m.npz")
    components = command("inspect m.npz --compare known.csv -o m")["components"]
    assert sorted(entry["match"] for entry in components) == NAMES
    assert all(0.99 < entry["cosine"] <= 1 and entry["stability"] > 0.99 for entry in components)
    command("fit --data x.csv --basis m/profiles.csv --preprocess scale --encoder nnls -o again.npz")
    np.testing.assert_allclose(nmfcli.load("again.npz").amounts(COUNTS), read("m/amounts.csv"), atol=2, rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_start_from_a_file_keeps_its_order_and_moves(command, loss):
    write()
    rough = KNOWN.div(KNOWN.sum(axis=1), axis=0) + 0.01
    rough.to_csv("start.csv")
    command(f"fit --data x.csv --init start.csv --loss {loss} -o m.npz")
    model = nmfcli.load("m.npz")
    assert list(model.get_feature_names_out()) == NAMES
    assert np.vecdot(unit_rows(rough.values), unit_rows(DRAW.basis)).max() < 0.99
    assert np.vecdot(model.components_, unit_rows(DRAW.basis)).min() > 0.998


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "spoil", "message"),
    [
        ("--rank 3", None, "4 components are given"),
        ("--rank auto", None, "give a rank"),
        ("--method semi-nmf", None, "can't take --basis"),
        ("--preprocess log1p", None, "not after log1p"),
        ("--consensus", None, "all components are given"),
        ("--init nndsv", None, "nndsvd"),
        ("-o known.csv", None, "must end in .npz"),
        ("", lambda known: known.rename(columns={"g3": "other"}), "g3"),
        ("", lambda known: known.mul([1, 1, 0, 1], axis=0), "component 3 .* only zeros"),
        ("", lambda known: known - 0.001, "negative"),
    ],
)
def test_what_can_not_be_done_is_refused(command, options, spoil, message):
    write()
    if spoil:
        spoil(KNOWN).to_csv("known.csv")
    with pytest.raises(InputError, match=message):
        command(f"fit --data x.csv --basis known.csv {options}")


def test_the_files_content_is_in_the_hash_and_its_place_is_not(command):
    write()
    KNOWN.to_csv("moved.csv")
    KNOWN.iloc[::-1].to_csv("other.csv")
    data = sources.find("x.csv", ReadOptions(true_basis="known.csv"))
    for option in ("basis", "init"):
        first, moved, other = (
            tasks_of(data, "nmf", task="recover", **{option: name})[0].key
            for name in ("known.csv", "moved.csv", "other.csv")
        )
        assert first == moved != other


def test_tumours_are_refitted_on_all_of_cosmic(raw, command):
    from benchmarks.truth import signatures

    draw = signatures.tumours_of_catalogue(200, 30_000, random_stream("test"))
    np.savez("x.npz", X=draw.samples)
    np.savez("truth.npz", basis=draw.basis, codes=draw.codes)
    data = sources.find("x.npz", ReadOptions(true_basis="truth.npz:basis", true_codes="truth.npz:codes"))
    (outcome,) = scored(data, "nmf", task="recover", basis=str(signatures.located(signatures.CATALOGUE)))
    _, false_count, _ = signatures.refit_errors(draw, outcome.model.predictor.coefficients)
    assert outcome.result.scores["misassigned"] <= 1 and false_count < 0.1

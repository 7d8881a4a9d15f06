"""`--device`, from the command to the saved model."""

import json
import os
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

import nmfcli
from nmfcli.core import devices
from nmfcli.core.errors import InputError, NmfError, Unavailable
from nmfcli.methods.registry import METHODS
from nmfcli.runner.store import Store
from tests.conftest import ROOT
from tests.support import blobs, toy_file

X, Y = blobs(features=48)
# A program that starts with this can't import PyTorch.
NO_TORCH = "import sys; sys.modules['torch'] = None; "
COMMAND = "from nmfcli.cli.main import main; main()"


@pytest.fixture
def pretended(tmp_path):
    """Run a command with pretended GPUs. Return its JSON, what it said, and how often each line was logged."""

    def run(*words, code=0):
        log = tmp_path / "devices.log"
        log.write_text("")
        command = [sys.executable, ROOT / "tests/devices/pretend.py", *map(str, words), "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout), done.stderr, Counter(log.read_text().splitlines())

    return run


def python(program, folder, *words):
    return subprocess.run([sys.executable, "-c", program, *words], cwd=folder, capture_output=True, text=True)


def results_in(folder):
    return [Store(folder).get(path.stem) for path in (folder / "tasks").rglob("*.json")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("cuda", ["--method", "dsnmf"]),
        ("cuda:1", ["--method", "nedmf", "--missing", "ignore", "--dtype", "float64"]),
        ("mps", ["--method", "lwnmf"]),
    ],
)
def test_a_model_fitted_on_a_device_is_the_cpus_and_opens_without_pytorch(pretended, tmp_path, device, options):
    np.savez(tmp_path / "x.npz", X=np.where(np.eye(24, 48) * ("ignore" in options), np.nan, X), y=Y)
    np.save(tmp_path / "new.npy", X)
    fit = ("fit", "--data", "x.npz", "--rank", 3, "--restarts", 2, "--max-iter", 3, *options)
    there, _, log = pretended(*fit, "--device", device, "-o", "there.npz")
    here, *_ = pretended(*fit, "-o", "here.npz")
    assert log["fit on a device"] >= 2 and not log["fit on the host"]
    assert (here["device"], there["device"][:3]) == ("cpu", device[:3])
    assert there["objective"] == pytest.approx(here["objective"], rel=1e-3)

    opened = python(NO_TORCH + COMMAND, tmp_path, "transform", "there.npz", "new.npy", "--json")
    codes = json.loads(opened.stdout)["codes"]
    np.testing.assert_allclose(
        pretended("transform", "here.npz", "new.npy", "--device", device)[0]["codes"], codes, atol=0.02
    )
    answers = pretended("predict", "there.npz", "new.npy", "--device", device)[0]["predictions"]
    assert [answer["label"] for answer in answers] == list(map(str, Y))


@pytest.mark.slow
def test_the_samples_go_to_the_device_once_for_all_starts_and_ranks(pretended, tmp_path):
    np.save(tmp_path / "x.npy", X)
    survey = ("rank", "--data", "x.npy", "--rank", "2-4", "--restarts", 3, "--max-iter", 5, "--jobs", 1)
    there, _, log = pretended(*survey, "--device", "cuda:0")
    assert log == {"upload": 1, "fit on a device": 18}
    assert there["suggested"] == pretended(*survey, "--out", "cpu")[0]["suggested"]


@pytest.mark.slow
def test_workers_share_the_gpus_and_results_record_theirs(pretended, tmp_path):
    comparison = (
        "eval",
        "--data",
        toy_file(tmp_path),
        "--method",
        "raw,nmf",
        "--rank",
        4,
        "--max-iter",
        5,
        "--repeats",
        3,
    )
    there, said, log = pretended(*comparison, "--device", "cuda")
    assert "2 workers" in said and "raw is fitted on the CPU" in said and not log["fit on the host"]
    used = {result.provenance["device"] for result in results_in(tmp_path / "results")}
    assert used == {"cuda:0 (pretended)", "cuda:1 (pretended)"}
    here, *_ = pretended(*comparison, "--out", "cpu")
    assert [row["scores"] for row in there["results"]] == [row["scores"] for row in here["results"]]
    _, said, log = pretended(*comparison, "--out", "cpu", "--device", "cuda")
    assert "6 tasks ran on another device" in said and not log


@pytest.mark.slow
def test_an_experiment_file_names_its_device_and_the_flag_wins(pretended, tmp_path):
    (tmp_path / "e.yaml").write_text(
        f"data: {toy_file(tmp_path)}\nmethods: [nmf]\nrepeats: 1\nmax_iter: 2\ndevice: cuda"
    )
    assert "fit on a device" in pretended("run", "e.yaml")[2]
    assert set(pretended("run", "e.yaml", "--device", "cpu", "--out", "cpu")[2]) == {"fit on the host"}


@pytest.mark.parametrize("command", ["fit", "eval"])
def test_a_method_that_is_not_portable_is_refused_before_any_work(pretended, tmp_path, command):
    answer, _, log = pretended(command, "--method", ROOT / "docs/examples/orthogonal.py", "--device", "cuda", code=2)
    assert "portable=True" in answer["error"] and not log and not (tmp_path / "results").exists()
    assert all(method.portable for method in METHODS)


def test_slurm_is_asked_for_a_gpu_which_the_login_node_does_not_need(nmf, tmp_path):
    (tmp_path / "e.yaml").write_text("methods: [nmf]\nrepeats: 2")
    draft = ("run", "e.yaml", "--backend", "slurm", "--dry-run")
    script = nmf(*draft, "--device", "cuda").stdout
    assert "#SBATCH --gres=gpu:1\n" in script and "--device=cuda" in script
    assert "--gres=gpu:1" not in nmf(*draft, "--device", "cuda", "--sbatch=--gpus=a100:1").stdout
    assert "--gres" not in nmf(*draft).stdout
    assert "Slurm chooses" in nmf(*draft, "--device", "cuda:1", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("command", [["fit"], ["eval"], ["rank"], ["transform", "m.npz", "digits"]])
def test_without_pytorch_the_error_names_the_extra(tmp_path, command):
    done = python(NO_TORCH + COMMAND, tmp_path, *command, "--device", "cuda")
    assert done.returncode == 2 and "pip install '.[gpu]'" in done.stderr and not os.listdir(tmp_path)


@pytest.mark.slow
def test_the_cpu_loads_neither_pytorch_nor_the_layer_over_it(tmp_path):
    report = "import atexit, sys; atexit.register(lambda: print({'torch', 'array_api_compat'} & set(sys.modules))); "
    assert python(report + COMMAND, tmp_path, "fit", "--method", "dsnmf").stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("is_built", "count", "name", "message"),
    [
        (False, 0, "cuda", "built without CUDA"),
        (True, 0, "cuda", "no NVIDIA GPU"),
        (True, 2, "cuda:2", "cuda:0 or cuda:1"),
    ],
)
def test_a_missing_gpu_is_an_error_and_no_fit_on_the_cpu(torch, monkeypatch, is_built, count, name, message):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    with pytest.raises(Unavailable, match=message):
        nmfcli.NMF(device=name).fit(X)
    with pytest.raises(InputError, match="cpu, cuda, cuda:N or mps"):
        nmfcli.NMF(device="gpu").fit(X)


@pytest.mark.parametrize(("switch", "value"), [("allow_tf32", True), ("fp32_precision", "tf32")])
def test_tf32_is_off_during_a_fit_and_as_it_was_afterwards(torch, monkeypatch, request, switch, value):
    products = torch.backends.cuda.matmul
    if not hasattr(products, "fp32_precision"):
        pytest.skip("this PyTorch has only the older switch")
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    setattr(products, switch, value)
    place = "cuda" if torch.cuda.is_available() else "cpu"
    monkeypatch.setattr(devices, "find", lambda name: devices.Device(name, name, torch.empty(0, device=place)))
    nearly_one = torch.full((256, 256), 1 + 2**-13, device=place)  # which TF32 rounds to 1
    with devices.using("cuda"):
        assert products.fp32_precision == "ieee" and (nearly_one @ nearly_one).min() > 256.05
    assert getattr(products, switch) == value


def test_too_little_memory_on_the_device_names_the_remedies(torch):
    with pytest.raises(NmfError, match=r"too little free memory.*--device cpu"), devices.using("cpu"):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["dense", "coo", "csr"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_an_estimator_gives_a_tensor_for_a_tensor_and_keeps_numpy_arrays(torch, tmp_path, layout):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    samples = X * (X > 0.4)
    tensor = torch.asarray(samples, device=device, requires_grad=True)
    tensor = {"dense": tensor, "coo": tensor.to_sparse(), "csr": tensor.to_sparse_csr()}[layout]
    model = nmfcli.DSNMF(3, dtype="float64")
    codes = model.fit_transform(tensor, torch.asarray(Y, device=device))
    assert codes.device == tensor.device and model.inverse_transform(codes).shape == X.shape
    expected = nmfcli.DSNMF(3, dtype="float64").fit_transform(csr_array(samples), Y)
    np.testing.assert_allclose(codes.cpu(), expected, atol=1e-5)
    (tmp_path / "m.pkl").write_bytes(pickle.dumps((model, samples)))
    program = "import pickle; model, X = pickle.load(open('m.pkl', 'rb')); print(model.transform(X).sum())"
    total, has_torch = python(program + "; import sys; print('torch' in sys.modules)", tmp_path).stdout.split()
    assert float(total) == pytest.approx(expected.sum()) and has_torch == "False"


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (-1, "Negative")])
def test_an_estimator_checks_its_values_on_the_device(monkeypatch, value, message):
    from tests.devices import pretend

    monkeypatch.setattr(devices, "find", pretend.find)
    model = nmfcli.NMF(3, device="cuda", max_iter=5, tol=0, dtype="float64")
    on_cpu = nmfcli.NMF(3, max_iter=5, tol=0, dtype="float64")
    weights = np.random.default_rng(0).random(X.shape)
    np.testing.assert_allclose(
        model.fit_transform(X, weights=weights), on_cpu.fit_transform(X, weights=weights), atol=1e-6
    )
    np.testing.assert_allclose(model.partial_fit(X).components_, on_cpu.partial_fit(X).components_, atol=1e-6)
    with pytest.raises(ValueError, match=message):
        model.fit(np.where(np.eye(24, 48), value, X))

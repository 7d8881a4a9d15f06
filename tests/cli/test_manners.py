"""What every command shares: quiet, errors as JSON, help and completion."""

import json

import pytest

from nmfcli.cli.help import COMMAND_TOPICS
from nmfcli.cli.main import COMMANDS_BY_NAME
from nmfcli.core.errors import close_matches
from nmfcli.evaluation.corruptions import DAMAGES, DISGUISES
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.pipelines.maps import ALL_STEPS
from tests.support import toy_file


@pytest.mark.slow
def test_quiet_keeps_results_and_errors_alone(nmf, tmp_path):
    toy_file(tmp_path)
    for line in ("fit --data toy.npz -o m.npz", "predict m.npz toy.npz", "eval --data toy.npz --repeats 2", "report"):
        done = nmf(*line.split(), "--quiet")
        assert done.stdout and not done.stderr
    assert json.loads(nmf("status", "results", "--json", "-q").stdout) == {
        "done": 6,
        "failed": 0,
        "pending": 0,
        "failures": [],
    }
    assert "no results" in nmf("status", "elsewhere", "--quiet", code=2).stderr


@pytest.mark.parametrize("line", ["fit --data absent.csv", "fit --zebra", "evl", "predict", "eval --rank x"])
def test_an_error_is_a_json_document(nmf, line):
    done = nmf(*line.split(), "--json", code=2)
    assert done.stderr == f"error: {json.loads(done.stdout)['error']}\n"


def test_help_has_topics_and_every_choice(nmf):
    assert sorted(name for names in COMMAND_TOPICS.values() for name in names) == sorted(COMMANDS_BY_NAME)
    text = nmf("eval", "--help").stdout
    assert text.index("Solver:") < text.index("--max-iter") < text.index("Protocol:") < text.index("--occlude")
    assert [name for name in (*DAMAGES, *DISGUISES, *TASKS, *ALL_STEPS, "sketch") if name not in text] == []


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ev", "eval"),
        ("fit --enc", "--encoder --encoding"),
        ("eval --method raw,ned", "raw,nedmf"),
        ("fit --data coi", "coil20"),
    ],
)
def test_completion(nmf, words, offered):
    env = {"_NMF_COMPLETE": "complete_bash", "COMP_WORDS": f"nmf {words}", "COMP_CWORD": str(len(words.split()))}
    assert sorted(nmf(env=env).stdout.split()) == offered.split()


def test_only_a_near_name_is_offered(nmf):
    names = ["nmf", "dsnmf", "pca", "lda", "spectral"]
    assert [close_matches(typed, names) for typed in ("dsnfm", "PCA", "spec", "ica", "svd")] == [
        ["dsnmf"],
        ["pca"],
        ["spectral"],
        [],
        [],
    ]
    assert "--rank" in nmf("fit", "--rnak", 3, code=2).stderr and "Possible" not in nmf("fit", "--dark", code=2).stderr


def test_one_of_anything_is_singular_and_unused_settings_are_not_shown(nmf, tmp_path):
    (tmp_path / "one.csv").write_text("a,b\n1.5,2.5\n")
    done = nmf("fit", "--data", "one.csv", "--max-iter", 1, "-o", "m.npz")
    assert "1 sample, 2 features" in done.stderr and "1 iteration," in done.stdout
    assert "knn" not in done.stdout + nmf("inspect", "m.npz").stdout

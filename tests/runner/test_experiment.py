import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmfcli.core.errors import InputError
from nmfcli.runner.experiment import parse, read_experiment
from nmfcli.runner.plan import divide_into_shards, estimated_cost, make_plan, task_keys
from tests.support import toy_file


@pytest.fixture
def plan(tmp_path):
    toy_file(tmp_path)

    def run(text, **options):
        (tmp_path / "grid.yaml").write_text(text)
        return make_plan(read_experiment(tmp_path / "grid.yaml"), **options)

    return run


def test_lists_are_axes_and_paths_are_relative_to_the_file(plan):
    found = plan("""
        data: toy.npz
        repeats: 03
        rank: [2, 3]
        max-iter: 1e2
        encoder: [pinv, nnls]
        methods:
          - raw
          - {method: nmf, rank: 4, tune: false}
          - {method: gsdnmf, set: {lam: [1e-4, 1, 1.0]}}
    """)
    recipes = [planned.config.candidates.recipe for planned in found.configurations]
    assert [(r.method, r.rank, r.params.get("lam")) for r in recipes[:5]] == [
        ("raw", None, None),
        *[("nmf", 4, None)] * 2,
        ("dsnmf", 2, 1e-4),
        ("dsnmf", 2, 1),
    ]
    assert (len(task_keys(found.jobs())), len(found.jobs()), found.experiment.name) == (3 * 11, 3 * 6, "grid")
    assert recipes[1].solving.max_iter == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repaets: 3", r"grid.yaml: unknown key 'repaets'. Did you mean 'repeats'"),
        ("methods: [dsnmff]", r"grid.yaml: methods: unknown method 'dsnmff'. Did you mean 'dsnmf'"),
        ("methods: [{method: dsnmf, set: {lamb: 1}}]", r"grid.yaml: set: .*'lamb'. Did you mean 'lam'"),
        ("methods: [gnmf, dsnmf]\nset: {lam: 1}", "say whose, as in gnmf.lam"),
        ("methods: [nmf]\nset: {gnmf.lam: 1}", "gnmf is not among the methods"),
        ("data: digit", "Did you mean 'digits'"),
        ("encoder: pniv", "Did you mean 'pinv'"),
        ("rank: 2.5", "rank must be a whole number"),
        ("rank: []", "empty list"),
        ("tol: 0,001", "tol must be a number"),
        ("train: 1.0", "nothing to test"),
        ("rank: 2\nrank: 3", "line 2: the key 'rank' comes twice"),
        ("rank: [2", "not valid YAML"),
        ("", "a mapping"),
        ("rank: &a [*a]", "refers to itself"),
        ("rank: [8, 65]", "limit is 64"),
        ("task: cluster\nmethods: [dsnmf]", "supervised"),
        ("tune: true\ntrain: 1", "two labelled"),
        ("repeats: 1000000000", "limit is 1,000,000"),
        ("".join(f"{key}: {list(range(1, 1001))}\n" for key in ("rank", "seed", "knn")), "limit is 1,000,000"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "limit of 100,000 values",
        ),
        ("#" * 2**21, "limit of 1,024 KiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named_before_any_work(plan, text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


def test_a_file_in_the_working_folder_never_stands_in_for_one_beside_the_experiment(plan, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(toy_file(tmp_path / "elsewhere", "other.npz").parent)
    with pytest.raises(InputError, match="no such file"):
        plan("data: other.npz")


def test_what_is_unavailable_is_skipped_on_request(plan):
    found = plan("data: [ar, toy.npz]\nmethods: raw", skip_unavailable=True)
    assert len(found.configurations) == 1 and "ARdatabase" in found.skipped[0]


def test_all_that_can_change_a_score_changes_the_hash_and_nothing_else_does(tmp_path):
    def first(**options):
        return task_keys(
            make_plan(parse({"data": str(toy_file(tmp_path)), "method": "dsnmf", "rank": 3} | options)).jobs()
        )[0]

    changes = [
        {},
        {"rank": 2},
        {"seed": 1},
        {"set": {"lam": 1}},
        {"solver": "mu"},
        {"init": "nndsvd"},
        {"max_iter": 9},
        {"tol": 0},
        {"dtype": "float64"},
        {"normalize": "l2"},
        {"encoder": "nnls"},
        {"knn": 3},
        {"distance": "cosine"},
        {"classifier": "logistic"},
        {"tune": True},
        {"train": 4},
        {"labelled": 0.5},
        {"shape": "4x3"},
        {"shape": "4x3", "occlude": 0.2},
        {"shape": "4x3", "blocks": "2x1"},
        {"shape": "4x3", "disguise": "eyes"},
        {"data": str(toy_file(tmp_path, "other.npz", seed=1))},
    ]
    assert len({first(**change) for change in changes}) == len(changes)
    same = [
        {},
        {"repeats": 3},
        {"solver": "sketch"},
        {"set": {"lam": "3e-1"}},
        {"method": "GSDNMF"},
        {"data": str(toy_file(tmp_path, "copy.npz"))},
    ]
    assert len({first(**change) for change in same}) == 1


@given(count=st.integers(1, 200))
def test_shards_are_disjoint_complete_and_even(count):
    jobs = make_plan(parse({"method": "raw,nmf,dsnmf", "rank": "4,30", "repeats": 9, "knn": "1,3"})).jobs()
    parts = divide_into_shards(jobs, count)
    assert sorted(key for part in parts.values() for key in task_keys(part)) == sorted(task_keys(jobs))
    loads = [sum(map(estimated_cost, part)) for part in parts.values()]
    assert max(loads) - min(loads) <= max(map(estimated_cost, jobs))
    assert {i: sorted(task_keys(part)) for i, part in divide_into_shards(jobs[::-1], count).items()} == {
        i: sorted(task_keys(part)) for i, part in parts.items()
    }

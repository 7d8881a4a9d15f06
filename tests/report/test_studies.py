"""The tables and figures of a paper: varied options, grids, samples and ranks over data sets."""

import re
from itertools import permutations, product

import numpy as np
import pytest

from nmfcli.evaluation import statistics
from nmfcli.report.figures import charts, critical_difference, of_samples, sensitivity, style
from nmfcli.report.gather import gather
from nmfcli.report.parts import parts_of
from nmfcli.report.tables import published
from nmfcli.report.write import write_report
from tests.conftest import ROOT
from tests.report.test_report import run, tables
from tests.support import blobs, toy_file

MINE = str(ROOT / "docs/examples/orthogonal.py")


@pytest.fixture
def faces(tmp_path):
    X, y = blobs(5, 12, 64, noise=1.5)
    np.savez(tmp_path / "faces.npz", X=X.reshape(-1, 8, 8), y=y)
    return str(tmp_path / "faces.npz")


def part_of(folder):
    (part,) = parts_of(gather(folder))
    return part


@pytest.mark.slow
@pytest.mark.parametrize(
    ("varied", "header", "axis", "places"),
    [
        ({"train": [6, 2]}, ["2 for training", "6 for training"], "training samples per class", [2, 6]),
        ({"train": [0.25, 0.5]}, ["25% for training", "50% for training"], "training share (%)", [25, 50]),
        ({"task": "cluster", "classes": [4, 3]}, ["3 classes", "4 classes"], "classes", [3, 4]),
        ({"task": "cluster", "labelled": [0.25, 1]}, ["0% labelled", "25% labelled"], "labelled share (%)", [0, 25]),
        ({"corrupt": ["gaussian:0.1", "none"]}, ["clean", "gaussian:0.1"], "gaussian (%)", [0, 10]),
    ],
)
def test_a_varied_option_gives_one_table_and_one_curve(tmp_path, faces, varied, header, axis, places):
    run(tmp_path, data=faces, repeats=2, methods=["raw", "nmf"], **varied)
    part, metrics = part_of(tmp_path), 5 if "task" in varied else 1
    assert [table.header[2:] for table in tables(tmp_path)] == [header] * metrics
    ((_, figure),) = charts.sweeps(table := part.tables[0])
    (axes,) = figure.axes
    assert (axes.get_xlabel(), list(axes.get_xticks())) == (axis, places)
    assert list(axes.containers[0][0].get_ydata()) == [row.mean for row in table.lines[0]]


def test_every_row_is_in_some_table_and_a_grid_stays_out_of_a_sweep(tmp_path, faces):
    methods = [
        {"method": ["nmf", "raw"], "train": [0.25, 0.5], "corrupt": ["none", "gaussian:0.1", "missing:0.2"]},
        {"method": "gnmf", "rank": [2, 3], "set": {"lam": [0.1, 1]}},
    ]
    run(tmp_path, data=faces, repeats=2, methods=methods)
    part = part_of(tmp_path)
    assert {row for table in part.tables for row in table.rows} == set(part.rows)
    assert [(len(table.lines), len(table.columns)) for table in part.tables] == [(2, 3), (2, 3), (4, 2)]


def test_names_show_varied_defaults_and_two_parameters_give_a_heat_map(nmf, tmp_path, faces):
    grid = ("--set", "lam=0.1,1,10", "--set", "neighbours=2,5")
    printed = nmf("eval", "--data", faces, "--method", "gnmf", "--rank", 3, "--repeats", 2, *grid).stdout
    names = [f"gnmf lam={lam} neighbours={k}" for lam, k in product((0.1, 1, 10), (2, 5))]
    assert re.findall(r"gnmf \S+ \S+", printed) == names
    assert [line[0].text for line in tables(tmp_path / "results")[0].rows] == names
    ((_, figure),) = sensitivity.sensitivity(rows := part_of(tmp_path / "results").rows)
    assert figure.axes[0].images[0].get_array().ravel().tolist() == [row.mean for row in rows]
    assert (figure.axes[0].get_ylabel(), figure.axes[0].get_xlabel()) == ("lam", "neighbours")


def test_an_ablation_has_short_names_and_a_curve_for_each_weight(tmp_path, faces):
    steps = {"lam": [0, 3], "beta": [0, 0.3], "mu": [0]}
    methods = ["dsnmf", *({"method": "dsnmf", "set": {name: values}} for name, values in steps.items())]
    run(tmp_path, data=faces, rank=3, repeats=2, methods=methods)
    assert [line[0].text for line in tables(tmp_path)[0].rows][:2] == ["dsnmf max_iter=20", "dsnmf lam=0 max_iter=20"]
    ((_, figure),) = sensitivity.sensitivity(part_of(tmp_path).rows)
    assert [(axes.get_xlabel(), len(axes.get_xticks())) for axes in figure.axes] == [("lam", 3), ("beta", 3)]


@pytest.mark.slow
def test_a_crowded_figure_keeps_the_best_and_the_users_own_in_colours_of_their_own(tmp_path, faces):
    field = "nmf kl-nmf gnmf onmf pnmf lnmf sparse-nmf nsnmf lccf cf semi-nmf l21-nmf dsnmf ndmf nedmf drnmf lda"
    run(tmp_path, data=faces, repeats=2, train=[3, 6], methods=[*field.split(), {"method": MINE, "set": {"lam": 300}}])
    part = part_of(tmp_path)
    ((_, figure),) = charts.sweeps(table := part.tables[0])
    (legend,) = figure.legends
    shown = [text.get_text().split()[0] for text in legend.get_texts()]
    best = {max(column, key=lambda row: row.mean).config.method for column in zip(*table.lines, strict=True)}
    assert {"orthogonal", *best} <= set(shown) and len(shown) == 10
    assert len({line.get_color() for line in legend.get_lines()}) == 10
    assert legend.get_lines()[shown.index("orthogonal")].get_color() == style.USER_METHOD_COLOUR
    for chart in (charts.confusion, charts.convergence, of_samples.tsne):
        assert any("orthogonal" in axes.get_title() for axes in next(chart(part.rows))[1].axes)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [{}, {"task": "cluster", "classes": 3, "labelled": 0.25}])
def test_tsne_colours_the_right_samples_and_is_left_out_once_the_data_has_changed(tmp_path, protocol):
    run(tmp_path, data=str(toy_file(tmp_path, classes=4, each=20, noise=0.1)), repeats=1, rank=4, **protocol)
    rows = part_of(tmp_path).rows
    ((_, figure),) = of_samples.tsne(rows)
    assert figure.axes[0].get_title() == "raw samples" and len(figure.axes) == 3
    for axes in figure.axes:
        clouds = [line.get_xydata() for line in axes.lines]
        centres = np.array([cloud.mean(axis=0) for cloud in clouds])
        nearest = [
            np.linalg.norm(cloud[:, None] - centres, axis=2).argmin(axis=1) == i for i, cloud in enumerate(clouds)
        ]
        assert np.concatenate(nearest).mean() > 0.9
    toy_file(tmp_path, classes=4, each=20, seed=1)
    of_samples.unchanged_data.cache_clear()
    assert not list(of_samples.tsne(rows))


@pytest.mark.slow
def test_restored_images_stand_under_the_clean_and_the_corrupted_ones(tmp_path, faces):
    run(tmp_path, data=faces, task="reconstruct", corrupt="salt-pepper:0.2", repeats=1, rank=5, methods=["raw", "nmf"])
    ((_, figure),) = of_samples.restorations(part_of(tmp_path).rows)
    clean, corrupted, restored = (axes.images[0].get_array() for axes in figure.axes)
    assert np.mean(clean != corrupted) == pytest.approx(0.2, abs=0.05)
    assert np.std(restored - clean) < np.std(corrupted - clean)
    for with_data in (False, True):
        write_report(gather(tmp_path), ["png"], tmp_path / "report", with_data)
        assert (tmp_path / "report/figures/eval-restored-1.png").exists() == with_data


@pytest.mark.slow
def test_a_lower_error_reaches_a_published_one(tmp_path, faces):
    figures = [{"name": "high", "value": 90}, {"name": "low", "value": 1}]
    study = {"title": "t", "source": "s", "differences": [], "where": {"task": "reconstruct"}, "figures": figures}
    run(tmp_path, data=faces, task="reconstruct", repeats=1, methods=["pca"], published=[study])
    run(tmp_path, data=faces, task="cluster", classes=3, repeats=1, methods=["pca"])
    (table,) = published.sections(gather(tmp_path))[0].tables
    assert ["not reached" in line[-1].text for line in table.rows] == [False, True]


def test_friedmans_p_is_the_share_of_all_orders_and_nemenyis_difference_is_demsars():
    table = np.array([[1, 2, 3], [1, 3, 2], [1, 2, 3], [1.5, 1.5, 3]])
    spreads = [np.sum(np.sum(order, axis=0) ** 2) for order in product(*(permutations(row) for row in table))]
    assert statistics.friedman(table) == pytest.approx(np.mean(np.array(spreads) >= spreads[0]), abs=0.006)
    assert statistics.critical_difference(14, 4) == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)
    assert critical_difference.cliques(np.array([1, 1.5, 2.2, 2.4, 5]), 1) == [(0, 1), (1, 3)]


@pytest.mark.slow
def test_the_template_makes_every_kind_of_table_and_figure(nmf, tmp_path):
    nmf("run", ROOT / "experiments/template/my-method.yaml", "--repeats", 2, "--out", "results")
    nmf("report", "--format", "md")
    kinds = {path.stem.split("-")[2] for path in (tmp_path / "results/report/figures").iterdir()}
    assert kinds == {"sweep", "sensitivity", "ranks", "time", "convergence", "confusion", "tsne", "restored", "basis"}
    text = (tmp_path / "results/report/report.md").read_text()
    for words in ("Friedman's test over 3", "5 for training", "4 classes", "10% labelled", "| ARI |", "### Error"):
        assert words in text

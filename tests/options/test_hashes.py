"""No option can be forgotten by the task hash, and none that is added can disturb an old hash."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nmfcli.data import sources
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Trait, option
from nmfcli.runner.experiment import parse
from nmfcli.runner.layers import OPTIONS
from nmfcli.runner.plan import make_plan
from tests.support import action_frames, blobs, pictures, save_images, tasks_of, write_video

# Where another value can't be told from the declaration, or matters only for some data: what is given, and the value.
CASES = {
    "rank": ({}, 2),
    "blocks": ({}, "2x1"),
    "solver": ({}, "mu"),
    "encoder": ({}, "nnls"),
    "distance": ({}, "cosine"),
    "normalize": ({}, "none"),
    "task": ({}, "cluster"),
    "classes": ({}, 2),
    "loss": ({}, "huber"),
    "preprocess": ({}, "log1p"),
    "corrupt": ({}, "gaussian:0.1"),
    "disguise": ({}, "eyes"),
    "train": ({}, 3),
    "repeats": ({}, 3),
    "split": ({"data": "t.csv", "split": "a.npz"}, "copy.npz"),
    "saliency": ({"data": "clips"}, False),
    "fps": ({"data": "clips"}, 10),
    "size": ({}, "6x5"),
    "skip_damaged": ({"data": "photos", "skip_damaged": False}, True),
    "pages": ({"data": "pages", "groups": "none"}, "first"),
    "white": ({"data": "deep"}, 9000),
    "shape": ({"data": "t.csv"}, "3x4"),
    "samples": ({"data": "square.npz", "samples": "rows"}, "columns"),
    "variable": ({"data": "square.npz"}, "other"),
    "labels": ({"data": "t.csv"}, "other.txt"),
    "groups": ({"data": "t.csv"}, "other.txt"),
    "negatives": ({"data": "signed.csv", "negatives": "clip"}, "shift"),
    "header": ({"data": "bare.csv", "header": "no"}, "yes"),
    "names": ({"data": "t.csv"}, "f0"),
    "drop": ({"data": "t.csv"}, "f0"),
    "keep": ({"data": "indexed.csv"}, "id"),
    "feature_names": ({"data": "t.csv"}, "names.txt"),
    "missing": ({"data": "gap.csv"}, "zero"),
    "zeros": ({"data": "whole.npz"}, "missing"),
    "uncertainty": ({"data": "square.npz", "variable": "other"}, "deviations.npy"),
    "true_basis": ({"data": "t.csv"}, "basis.npy"),
    "true_codes": ({"data": "t.csv", "true_basis": "basis.npy"}, "codes.npy"),
    "unlabelled": ({"data": "t.csv"}, "c"),
    "case": ({"data": "cases.csv", "case": "keep"}, "ignore"),
    "match": ({"data": "t.csv", "labels": "numbered.csv", "match": "ids"}, "order"),
    "duplicates": ({"data": "twice.csv"}, "apart"),
    "rows": ({"data": "t.csv"}, "1-22"),
    "delimiter": ({"data": "t.csv", "delimiter": "semicolon"}, "comma"),
    "decimal": ({"data": "marks.csv", "decimal": "point"}, "comma"),
    "sequences": ({"data": "timed.csv", "groups": "none"}, "none"),
    "parts": ({"data": "timed.csv"}, "none"),
    "scene": ({"data": "t.csv"}, "4x6"),
    "basis": ({"data": "t.csv", "basis": "basis.npy"}, "same.npy"),
    "init": ({}, "nndsvd"),
    "validation": ({"task": "cluster"}, 0.3),
    "data_hash": ({}, None),
    "encoding": ({"data": "coded.csv"}, "cp1251"),
}
# These only let a file be read that would be refused.
ADMITTING = {"skip_damaged": "damaged", "missing": "empty", "delimiter": "t.csv"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("options"), blobs()
    table = pd.DataFrame(X).add_prefix("f").assign(label=np.array(["aa", "bb", "c"])[y])
    tables = {
        "t": table,
        "signed": table.assign(f0=table.f0 - 1),
        "gap": table.assign(f0=table.f0.shift()),
        "indexed": table.assign(id=np.arange(24)),
        "cases": table.assign(label=["aa", "AA", "bb"] * 8),
        "timed": table.assign(sequence=[f"s{i // 2}" for i in range(24)], part=["up", "down"] * 12),
        "twice": pd.concat([table, table]),
        "marks": pd.DataFrame(X + 1).add_prefix("f").map("{:.3f}".format).assign(label=table.label),
        "numbered": pd.DataFrame({"id": np.arange(24, 0, -1), "label": table.label}),
    }
    for name, own in tables.items():
        own.to_csv(folder / f"{name}.csv", index=False)
    table.to_csv(folder / "bare.csv", index=False, header=False)
    table.assign(label=["a¿", "a×", "aÞ"] * 8).to_csv(folder / "coded.csv", index=False, encoding="cp1252")
    np.savetxt(folder / "other.txt", np.arange(24) % 4, "%d")
    (folder / "names.txt").write_text("\n".join("abcdefghijkl"))
    np.savez(folder / "square.npz", X=blobs(features=24)[0], other=X, y=y)
    np.savez(folder / "whole.npz", X=np.round(3 * X), y=y)
    for name, values in {"deviations": X / 10, "basis": X[:2], "same": X[:2], "codes": X[:, :2]}.items():
        np.save(folder / f"{name}.npy", values)
    for name in ("a.npz", "copy.npz"):
        np.savez(folder / name, train=np.arange(0, 24, 2), test=np.arange(1, 24, 2))
    for name in ("images", "photos"):
        save_images(folder / name, pictures())
    (folder / "photos/c0/0.png").write_bytes((folder / "photos/c0/1.png").read_bytes()[:60])
    for i, image in enumerate(pictures().samples.reshape(-1, 12, 10)):
        for name in ("pages", "deep"):
            (folder / f"{name}/c{i % 2}").mkdir(parents=True, exist_ok=True)
        first, second = (Image.fromarray(own.astype(np.uint8)) for own in (image, image[::-1]))
        first.save(folder / f"pages/c{i % 2}/{i}.tif", save_all=True, append_images=[second])
        Image.fromarray((20 * image).astype(np.uint16)).save(folder / f"deep/c{i % 2}/{i}.png")
    for i, action in enumerate(["hop", "sway"] * 2):
        write_video(folder / f"clips/{action}/take_g{i // 2}.avi", action_frames(action, i, 6))
    return folder


def first_hash(typed):
    return make_plan(parse({"data": "images", "method": "nmf", "rank": 3} | typed)).configurations[0].tasks[0].key


def another_value(own):
    if own.choices or own.type is bool:
        return next(value for value in own.choices or (True, False) if value != own.default)
    return own.default + 1 if own.type is int else (own.default + own.high) / 3


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_changes_the_hash_unless_it_is_declared_not_to(files, monkeypatch, name):
    monkeypatch.chdir(files)
    given, value = CASES.get(name) or ({}, another_value(OPTIONS[name]))
    if name == "data_hash":
        value = sources.find("images", ReadOptions()).digest
    changed = first_hash(given | {name: value})
    if name in ADMITTING:
        with pytest.raises(ValueError, match=ADMITTING[name]):
            first_hash(given)
    else:
        assert (changed == first_hash(given)) == (Trait.UNHASHED in OPTIONS[name].traits)


@pytest.mark.parametrize("traits", [Trait.NONE, Trait.TEST_ONLY])
@pytest.mark.parametrize("record", [Recipe, SolverOptions, ScoringOptions, ProtocolOptions])
def test_a_new_field_counts_once_it_is_set_and_not_before(record, traits):
    @dataclass(frozen=True)
    class Later(record):
        extra: int = option(0, "N", "", traits)

    def key(extra):
        config = tasks_of(pictures(), "nmf")[0].config

        def later(old):
            return Later(**vars(old), extra=extra) if extra is not None and type(old) is record else old

        recipe, scoring = config.candidates.recipe, config.candidates.scorings[0]
        recipe = later(replace(recipe, solving=later(recipe.solving)))
        candidates = replace(config.candidates, recipes=(recipe,), scorings=(later(scoring),))
        return replace(config, candidates=candidates, protocol=later(config.protocol)).key

    assert key(None) == key(0) != key(1) != key(2)

"""Readers of the known action sets."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest, digest_arrays, stream
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Clip, Dataset, Videos
from nmfcli.data.known.fetch import find
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.array_files import variables
from nmfcli.reading.containers import ARCHIVES, Member, members
from nmfcli.reading.media import videos

# wave1 and wave2 are two actions; lena's run1 and run2 are two takes of one.
WEIZMANN_NAME = r"([a-z]+)_(bend|jack|jump|pjump|run|side|skip|walk|wave1|wave2)\d?"
UT_CLASSES = ("shake", "hug", "kick", "point", "punch", "push")
# Each trio of actions makes three classes, which differ in nothing but their order.
TRIOS = (("walk", "bend", "wave1"), ("run", "jack", "jump"), ("side", "pjump", "wave2"), ("skip", "walk", "jack"))
ORDERS = ((0, 1, 2), (2, 1, 0), (1, 0, 2))
CHAINS_EACH = 2


@contextmanager
def _named_videos(path: Path, pattern: str) -> Iterator[dict[PurePosixPath, list[Member]]]:
    """The videos whose names match, in `path` and in the archives that lie in it."""
    with ExitStack() as stack:
        found = stack.enter_context(members(path))
        archives = [
            file.path for file in found if file.path and file.path.name.lower().endswith(ARCHIVES) and not file.hidden
        ]
        files = chain(found, *(stack.enter_context(members(archive)) for archive in archives))
        named = {
            PurePosixPath(file.name.stem.lower()): [file]
            for file in files
            if videos.is_video(file) and re.fullmatch(pattern, file.name.stem.lower())
        }
        if not named:
            raise InputError(f"{path} holds no video that is named as in this set")
        yield named


def _counted(data: Dataset, whole: int, notes: tuple[str, ...] = (), variant: str = "") -> Dataset:
    parts = filter(None, [variant, f"partial: {len(data)} of {whole:,} clips" if len(data) < whole else ""])
    return replace(data, variant=", ".join(parts), notes=notes)


def weizmann(path: Path, options: ReadOptions) -> Dataset:
    masks = path if path.suffix.lower() == ".mat" else None
    clips: dict[PurePosixPath, Clip] = {}
    notes: tuple[str, ...] = ()
    if path.is_dir() and not find(r"daria_bend\.avi|bend\.zip", path):
        masks = find(r"(original|classification)_masks\.mat", path)
    if masks:
        fields = {name.partition("."): value for name, value in variables(masks).items()}
        struct = {name: value for (top, _, name), value in fields.items() if top == "original_masks" and name}
        if not struct:
            raise InputError(f"{masks} has no struct named original_masks")
        for name, value in struct.items():
            frames = (np.moveaxis(value, 2, 0) > 0).astype(np.uint8) * 255
            if re.fullmatch(WEIZMANN_NAME, name):
                clips[PurePosixPath(name)] = videos.store(
                    digest_arrays(frames), partial(iter, frames), "native", mask=True
                )
    else:
        with _named_videos(path, WEIZMANN_NAME) as sources:
            clips, notes = videos.store_all(sources, options)
    clips = dict(sorted(clips.items()))
    people, actions = zip(*(re.findall(WEIZMANN_NAME, name.name)[0] for name in clips), strict=True)
    return _counted(videos.clip_set(clips, actions, people), 90, notes, "masks" if masks else "")


def composed(parts: Dataset) -> Dataset:
    """Each chain joins a random stretch of three clips of one person, so that no boundary has a fixed place."""
    assert parts.labels is not None and parts.groups is not None
    takes: dict[tuple[str, str], list[Clip]] = {}
    assert isinstance(parts, Videos)
    for clip, label, group in zip(parts.clips, parts.labels, parts.groups, strict=True):
        takes.setdefault((parts.group_names[group], parts.class_names[label]), []).append(clip)
    if len(takes) < len(parts.group_names) * len(set(chain(*TRIOS))):
        raise InputError("weizmann-composed needs every action of each person in weizmann")
    classes = [[trio[i] for i in order] for trio in TRIOS for order in ORDERS]
    chains: dict[str, Clip] = {}
    labels, people = [], []
    for person in parts.group_names:
        for actions in classes * CHAINS_EACH:
            rng, pieces, recipe = stream("weizmann-composed", len(chains)), [], []
            for action in actions:
                clip = takes[person, action][rng.integers(len(takes[person, action]))]
                frames = clip.frames()
                length = round(min(len(frames), 60) * rng.uniform(0.7, 1))
                first = int(rng.integers(len(frames) - length + 1))
                pieces.append(frames[first : first + length])
                recipe.append((clip.digest, first, length))
            joined = videos.store(digest(recipe), partial(chain, *pieces), "native", clip.mask)
            if clip.times is not None:
                joined = replace(joined, times=np.arange(sum(map(len, pieces))) * np.diff(clip.times).mean())
            chains[f"{person}_{len(chains) + 1}"] = joined
            labels.append("-".join(actions))
            people.append(person)
    return replace(videos.clip_set(chains, labels, people), variant=parts.variant)


def ut_interaction(path: Path, options: ReadOptions) -> Dataset:
    with _named_videos(path, r"\d+_\d+_[0-5]") as sources:
        clips, notes = videos.store_all(sources, options)
    sequences, classes = zip(*(map(int, name.name.split("_")[1:]) for name in clips), strict=True)
    sets = sorted({1 + (sequence > 10) for sequence in sequences})
    data = videos.clip_set(clips, [UT_CLASSES[i] for i in classes], sequences)
    return _counted(data, 60 * len(sets), notes, f"set {' and '.join(map(str, sets))}")


def kth(path: Path, options: ReadOptions) -> Dataset:
    """Each frame range in 00sequences.txt is a clip. The split `official` trains on the training and the
    validation people, and tests on the test people."""
    folder = path if path.is_dir() else path.parent
    listing = find(r"00sequences\.txt", folder)
    if listing is None:
        raise InputError(f"kth needs its list of frame ranges, 00sequences.txt, in {folder}")
    text = read_text(listing)
    ranges = dict(re.findall(r"^(person\d+_[a-z]+_d\d)\s+frames\s+(.*)$", text, re.MULTILINE))
    with _named_videos(folder, r"person\d+_[a-z]+_d\d(_uncomp)?") as sources:
        whole, notes = videos.store_all(sources, options)
    clips = {}
    for name, video in whole.items():
        stem, frames = name.name.removesuffix("_uncomp"), video.frames()
        for first, last in re.findall(r"(\d+)\s*-\s*(\d+)", ranges.get(stem, "")):
            part = frames[int(first) - 1 : int(last)]
            if len(part) < 2:
                raise InputError(f"{name} has {len(frames)} frames, but {listing} lists {first}-{last}")
            clip = videos.store(digest(video.digest, first, last), partial(iter, part), "native")
            times = None if video.times is None else video.times[int(first) - 1 : int(last)]
            clips[f"{stem}_{first}-{last}"] = replace(clip, times=times)
    if not clips:
        raise InputError(f"{listing} lists none of the videos in {folder}")
    people, actions = zip(*(name.split("_")[:2] for name in clips), strict=True)

    def of(roles: str) -> Array:
        numbers = re.findall(r"\d+", " ".join(re.findall(rf"^(?:{roles}):(.*)$", text, re.MULTILINE)))
        return np.flatnonzero(np.isin(people, [f"person{number}" for number in numbers]))

    sides = (of("Training|Validation"), of("Test"))
    data = replace(videos.clip_set(clips, actions, people), splits={"official": sides} if all(map(len, sides)) else {})
    return _counted(data, 2391, notes)

"""Readers of the known action sets."""

import re
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path, PurePosixPath

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest, digest_arrays, random_stream
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Clip, Dataset, Videos
from nmfcli.data.known.fetch import find
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.array_files import variables
from nmfcli.reading.containers import ARCHIVES, members
from nmfcli.reading.media import videos

# A person and an action. wave1 and wave2 are two actions; lena's run1 and run2 are two takes of one.
WEIZMANN_NAME = r"([a-z]+)_(bend|jack|jump|pjump|run|side|skip|walk|wave1|wave2)\d?"
WEIZMANN_CLIPS = 90  # 9 people × 10 actions. A copy need not have lena's three extra takes

# In weizmann-composed, each trio of actions makes three classes, which differ in nothing but their order.
TRIOS = (("walk", "bend", "wave1"), ("run", "jack", "jump"), ("side", "pjump", "wave2"), ("skip", "walk", "jack"))
TRIO_ORDERS = ((0, 1, 2), (2, 1, 0), (1, 0, 2))
CHAINS_PER_CLASS = 2  # for each person
MAX_STRETCH_FRAMES = 60  # of one action in a chain
MIN_STRETCH_SHARE = 0.7  # of the longest stretch that a clip allows

UT_CLASSES = ("shake", "hug", "kick", "point", "punch", "push")
UT_SEQUENCES_PER_SET = 10
UT_CLIPS_PER_SET = 60

KTH_CLIPS = 2391


def weizmann(path: Path, options: ReadOptions) -> Dataset:
    """Read the Weizmann actions from their videos, or from the .mat file of their masks."""
    mask_file = _weizmann_mask_file(path)
    notes: tuple[str, ...] = ()
    if mask_file:
        clips = _store_weizmann_masks(mask_file)
        variant = "masks"
    else:
        clips, notes = _store_matching_videos(path, WEIZMANN_NAME, options)
        variant = ""
    clips = dict(sorted(clips.items()))
    name_parts = [re.findall(WEIZMANN_NAME, name.name)[0] for name in clips]
    people, actions = zip(*name_parts, strict=True)
    data = replace(videos.clip_set(clips, actions, people), variant=variant, notes=notes)
    return _marked_if_partial(data, WEIZMANN_CLIPS)


def _weizmann_mask_file(path: Path) -> Path | None:
    """Return the file of masks to read, or None to read videos. In a folder that has both, the videos win."""
    if path.is_dir() and not find(r"daria_bend\.avi|bend\.zip", path):
        return find(r"(original|classification)_masks\.mat", path)
    return path if path.suffix.lower() == ".mat" else None


def _store_weizmann_masks(file: Path) -> dict[PurePosixPath, Clip]:
    """Store each clip in the file's struct `original_masks`, and return the clips by name."""
    masks = {}
    for variable, value in variables(file).items():
        struct, _, name = variable.partition(".")
        if struct == "original_masks" and name:
            masks[name] = value
    if not masks:
        raise InputError(f"{file} has no struct named original_masks")
    clips = {}
    for name, mask in masks.items():
        is_foreground = np.moveaxis(mask, 2, 0) > 0
        frames = is_foreground.astype(np.uint8) * 255
        if re.fullmatch(WEIZMANN_NAME, name):
            clips[PurePosixPath(name)] = videos.store(digest_arrays(frames), partial(iter, frames), "native", mask=True)
    return clips


def composed(actions: Dataset) -> Dataset:
    """Return weizmann-composed, in which each clip is a chain of three of one person's Weizmann actions."""
    takes = _takes(actions)
    needed_actions = set(chain(*TRIOS))
    if len(takes) < len(actions.group_names) * len(needed_actions):
        raise InputError("weizmann-composed needs every action of each person in weizmann")
    classes = []
    for trio, order in product(TRIOS, TRIO_ORDERS):
        classes.append([trio[i] for i in order])

    chains: dict[str, Clip] = {}
    labels = []
    people = []
    for person in actions.group_names:
        for action_names in classes * CHAINS_PER_CLASS:
            number = len(chains)
            rng = random_stream("weizmann-composed", number)
            choices = [takes[person, action] for action in action_names]
            chains[f"{person}_{number + 1}"] = _store_chain(choices, rng)
            labels.append("-".join(action_names))
            people.append(person)
    return replace(videos.clip_set(chains, labels, people), variant=actions.variant)


def _takes(actions: Dataset) -> dict[tuple[str, str], list[Clip]]:
    """Return the clips of each person and action."""
    assert isinstance(actions, Videos)
    assert actions.labels is not None and actions.groups is not None
    takes: dict[tuple[str, str], list[Clip]] = {}
    for clip, label, group in zip(actions.clips, actions.labels, actions.groups, strict=True):
        person = actions.group_names[group]
        action = actions.class_names[label]
        takes.setdefault((person, action), []).append(clip)
    return takes


def _store_chain(choices: list[list[Clip]], rng: np.random.Generator) -> Clip:
    """Store and return a clip that joins a stretch of one clip from each list.

    The stretches are random, so that no boundary between two actions has a fixed place.
    """
    stretches = []
    recipe = []
    for takes in choices:
        clip = takes[rng.integers(len(takes))]
        frames = clip.frames()
        length = round(min(len(frames), MAX_STRETCH_FRAMES) * rng.uniform(MIN_STRETCH_SHARE, 1))
        first = int(rng.integers(len(frames) - length + 1))
        stretches.append(frames[first : first + length])
        recipe.append((clip.digest, first, length))
    joined = videos.store(digest(recipe), partial(chain, *stretches), "native", clip.mask)
    if clip.times is None:
        return joined
    frame_count = sum(map(len, stretches))
    seconds_per_frame = np.diff(clip.times).mean()
    return replace(joined, times=np.arange(frame_count) * seconds_per_frame)


def ut_interaction(path: Path, options: ReadOptions) -> Dataset:
    """Read either or both sets of UT-Interaction. A clip's name is its number, its sequence and its class."""
    clips, notes = _store_matching_videos(path, r"\d+_\d+_[0-5]", options)
    sequences = []
    labels = []
    set_numbers = set()
    for name in clips:
        _, sequence, class_number = map(int, name.name.split("_"))
        sequences.append(sequence)
        labels.append(UT_CLASSES[class_number])
        set_number = "1" if sequence <= UT_SEQUENCES_PER_SET else "2"
        set_numbers.add(set_number)
    variant = "set " + " and ".join(sorted(set_numbers))
    data = replace(videos.clip_set(clips, labels, sequences), variant=variant, notes=notes)
    return _marked_if_partial(data, UT_CLIPS_PER_SET * len(set_numbers))


def kth(path: Path, options: ReadOptions) -> Dataset:
    """Read the KTH actions, with a clip for each range of frames in 00sequences.txt.

    The split `official` trains on the training and the validation people, and tests on the test people.
    """
    folder = path if path.is_dir() else path.parent
    listing = find(r"00sequences\.txt", folder)
    if listing is None:
        raise InputError(f"kth needs its list of frame ranges, 00sequences.txt, in {folder}")
    text = read_text(listing)
    ranges = dict(re.findall(r"^(person\d+_[a-z]+_d\d)\s+frames\s+(.*)$", text, re.MULTILINE))
    recordings, notes = _store_matching_videos(folder, r"person\d+_[a-z]+_d\d(_uncomp)?", options)
    clips = _store_kth_clips(recordings, ranges, listing)
    if not clips:
        raise InputError(f"{listing} lists none of the videos in {folder}")

    people = [name.split("_")[0] for name in clips]
    actions = [name.split("_")[1] for name in clips]
    train = np.flatnonzero(np.isin(people, _kth_people(text, "Training|Validation")))
    test = np.flatnonzero(np.isin(people, _kth_people(text, "Test")))
    splits = {}
    if len(train) and len(test):
        splits["official"] = (train, test)
    data = replace(videos.clip_set(clips, actions, people), splits=splits, notes=notes)
    return _marked_if_partial(data, KTH_CLIPS)


def _store_kth_clips(recordings: dict[PurePosixPath, Clip], ranges: dict[str, str], listing: Path) -> dict[str, Clip]:
    """Cut the recordings into clips, and return those by name. A recording's ranges read like "1-95, 96-185"."""
    clips = {}
    for name, recording in recordings.items():
        stem = name.name.removesuffix("_uncomp")
        frames = recording.frames()
        for first, last in re.findall(r"(\d+)\s*-\s*(\d+)", ranges.get(stem, "")):
            span = slice(int(first) - 1, int(last))
            if len(frames[span]) < 2:
                raise InputError(f"{name} has {len(frames)} frames, but {listing} lists {first}-{last}")
            clip = videos.store(digest(recording.digest, first, last), partial(iter, frames[span]), "native")
            times = None if recording.times is None else recording.times[span]
            clips[f"{stem}_{first}-{last}"] = replace(clip, times=times)
    return clips


def _kth_people(listing_text: str, roles: str) -> list[str]:
    """Return the people whom 00sequences.txt lists under these roles, which are given as a regular expression."""
    lines = re.findall(rf"^(?:{roles}):(.*)$", listing_text, re.MULTILINE)
    numbers = re.findall(r"\d+", " ".join(lines))
    return [f"person{number}" for number in numbers]


def _store_matching_videos(
    path: Path, pattern: str, options: ReadOptions
) -> tuple[dict[PurePosixPath, Clip], tuple[str, ...]]:
    """Decode and store the videos whose names match, in `path` and in the archives that lie in it.

    Return the clips by name, and a note on any that were skipped as damaged.
    """
    with ExitStack() as stack:
        outer_files = stack.enter_context(members(path))
        files = list(outer_files)
        for file in outer_files:
            if file.path and file.path.name.lower().endswith(ARCHIVES) and not file.hidden:
                files += stack.enter_context(members(file.path))
        sources = {}
        for file in files:
            name = file.name.stem.lower()
            if videos.is_video(file) and re.fullmatch(pattern, name):
                sources[PurePosixPath(name)] = [file]
        if not sources:
            raise InputError(f"{path} holds no video that is named as in this set")
        return videos.store_all(sources, options)


def _marked_if_partial(data: Dataset, full_count: int) -> Dataset:
    """Return the data, with "partial" in its variant if it has fewer clips than the whole set."""
    if len(data) >= full_count:
        return data
    mark = f"partial: {len(data)} of {full_count:,} clips"
    return replace(data, variant=", ".join(filter(None, [data.variant, mark])))

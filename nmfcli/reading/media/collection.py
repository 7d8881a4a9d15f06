"""A user's images or videos: which files are the samples."""

import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.containers import Member, lone_file
from nmfcli.reading.media import images, videos
from nmfcli.reading.media.images import Picture, Whites
from nmfcli.reading.media.paths import matches, sides_of, with_path_columns
from nmfcli.reading.patterns import most
from nmfcli.reading.table import Table

# v_Class_g01_c01: clips of one group were cut from one video.
UCF = re.compile(r"v_(.+)_(g\d+)_c\d+.*")
MAX_STILLS_PER_VIDEO = 10  # up to so many images beside a video are its thumbnails
OLDEST_WHITE = 65535.0  # of deep images, for a model that does not hold its own


def is_sample(path: Path) -> bool:
    """Tell whether a file in a folder of images or videos is read. A figure that nmf drew is not."""
    member = lone_file(path)
    return videos.is_video(member) or (images.is_image(member) and images.maker(member) not in images.DRAWINGS)


def without_dropped(source: Path, members: list[Member], options: ReadOptions) -> list[Member]:
    for pattern in comma_items(options.drop):
        if not any(matches(member.name, pattern) for member in members):
            raise InputError(f"--drop {shlex.quote(pattern)} matches no file or folder in {source}")
    return [member for member in members if not matches(member.name, options.drop)]


def clip_sources(source: Path, members: list[Member], options: ReadOptions) -> videos.Sources:
    return videos.clip_sources(source, members, lambda member: matches(member.name, options.keep))


def read(source: Path, members: list[Member], options: ReadOptions, like: Layout | None) -> Table | None:
    """Return the images or the clips, or None if there is no image or video among the files."""
    movies = set(filter(videos.is_video, members))
    non_videos = sorted(set(members) - movies, key=lambda member: member.position)
    pictures = set(filter(images.is_image, non_videos))
    if not movies and all(images.maker(member) in images.DRAWINGS for member in pictures):
        return None
    wanted = without_dropped(source, members, options)
    stills = [member for member in wanted if member in pictures]
    whites: Whites = dict.fromkeys(("integer", "float"), options.white) if options.white else {}
    if like:
        whites = whites or {"integer": OLDEST_WHITE, **like.reading.get("white", {})}
        # New samples need no class folder, and each of them gets an answer.
        options = replace(options, labels="none", pages=options.pages or like.reading.get("pages"))
        are_clips = not like.features
    else:
        are_clips = _holds_clips(source, stills, len(movies.intersection(wanted)), options)
    if are_clips:
        table = _clips(source, wanted, options, whites)
    elif stills:
        table = _images(source, stills, options, whites)
        table = table.noting(*images.skipped_notes(len(wanted) - len(stills), [], "images"))
    else:
        raise InputError(f"{source} holds no images")
    if options.drop:
        table = table.noting(f"left out {counted(len(members) - len(wanted), 'file')}")
    return replace(table, options_left={"drop": "", "keep": ""})


def _holds_clips(source: Path, stills: list[Member], video_count: int, options: ReadOptions) -> bool:
    """Tell whether these are videos, or frames in class/clip/ folders, rather than images in class/ folders."""
    if video_count:
        return len(stills) <= MAX_STILLS_PER_VIDEO * video_count
    if options.samples in ("files", "folders"):
        return options.samples == "folders"
    _, paths = sides_of([member.name for member in stills], options)
    are_numbered_in_folders = all(re.search(r"\d", path[-1]) and len(path) > 1 for path in paths)
    if not are_numbered_in_folders:
        return False
    are_in_clip_folders = all(len(path) > 2 or UCF.fullmatch(path[-2]) for path in paths)
    if are_in_clip_folders:
        return True
    if all(path[-1].lower().startswith("frame") for path in paths):
        raise InputError(
            f"{source} holds frames, such as {stills[0].name}. Use --samples folders if each folder is one clip, or "
            "--samples files if it is a class of images."
        )
    return False


def _clips(source: Path, members: list[Member], options: ReadOptions, known_whites: Whites) -> Table:
    """Return a table with a row for each clip and no features, after decoding the clips into the store."""
    sources = clip_sources(source, members, options)
    whites = videos.white_levels(sources.values(), known_whites)
    clips, damage_notes = videos.store_all(sources, options, whites)
    table = Table(str(source), np.zeros((len(clips), 0), np.float32), clips=tuple(clips.values()))
    table = table.noting(*images.skipped_notes(len(members) - sum(map(len, sources.values())), [], "videos"))
    if not any(videos.is_video(files[0]) for files in sources.values()):
        table = table.noting("each folder of images is one clip (for single images, use --samples files)")
    table = with_path_columns(table.noting(*damage_notes), list(clips), options)
    return _with_ucf_columns(_with_whites(table, whites), [name.name for name in clips])


def _with_ucf_columns(table: Table, names: list[str]) -> Table:
    """Add the action and the group that names such as v_Run_g01_c01 state, if all are such."""
    parts = [match.groups() for match in map(UCF.fullmatch, names) if match]
    if len(parts) < len(names):
        return table
    actions, groups = np.array(parts, object).T
    stated = table.stated | {"groups": "group"}
    if len(set(actions)) > 1:
        stated.setdefault("labels", "action")
    beside = table.beside | {"action": actions, "group": groups}
    return replace(table, beside=beside, stated=stated, literal=tuple(beside))


def _images(source: Path, files: list[Member], options: ReadOptions, known_whites: Whites) -> Table:
    """Return a table with a row of pixels for each page of each file."""
    pictures, damaged = images.read_pictures(
        files, options.image_size(), options.skip_damaged, options.pages == "first"
    )
    whites = images.white_levels(pictures, known_whites)
    stack = images.stack(pictures, whites)
    table = Table(str(source), stack.reshape(len(stack), -1), shape=stack.shape[1:])
    table = table.noting(*images.skipped_notes(0, [file.name for file in damaged], ""), *_odd_size_notes(pictures))
    names = [picture.file.name for picture in pictures]
    table = _with_whites(with_path_columns(table, names, options), whites)
    page_counts = Counter(names)
    if len(page_counts) == len(names):
        return table
    pages = []
    for name, count in page_counts.items():
        if count > 1:
            pages += [f"{name}#{page}" for page in range(1, count + 1)]
        else:
            pages.append(str(name))
    beside = table.beside | {"file": table.beside["path"], "path": np.array(pages, object)}
    return replace(table, beside=beside, literal=tuple(beside)).noting("each page of a file is one image (see --pages)")


def _odd_size_notes(pictures: list[Picture]) -> list[str]:
    """Name the images of another size than most. They are read, but may be no samples, as a test card is none."""
    usual = Counter(picture.size for picture in pictures).most_common(1)[0][0]
    odd = [picture.file.name for picture in pictures if picture.size != usual]
    if not odd or not most([picture.size == usual for picture in pictures]):
        return []
    return [
        f"{counted(len(odd), 'image')} of another size than most: {abbreviated_list(odd, 3)} (--drop leaves files out)"
    ]


def _with_whites(table: Table, whites: Whites) -> Table:
    if not whites:
        return table
    notes = [f"{depth} value {level:g} is white" for depth, level in whites.items()]
    return replace(table, reading={"white": dict(whites)}).noting(*notes)

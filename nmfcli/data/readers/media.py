"""A user's images or videos: which files are samples, and what their folders and names state."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import counted, some
from nmfcli.data.containers import Member, below_common_folder
from nmfcli.data.dataset import Layout
from nmfcli.data.readers import images, videos
from nmfcli.data.readers.images import Picture, Whites
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import TRAIN, divides, side_of
from nmfcli.options.reading import ReadOptions, items

# v_Class_g01_c01: clips of one group were cut from one video.
UCF = re.compile(r"v_(.+)_(g\d+)_c\d+.*")
Parts = tuple[str, ...]


def _matches(name: PurePosixPath, patterns: str | None) -> bool:
    """Whether a pattern such as *.png, or a plain name, is the file's, a folder's above it, or its whole path."""
    texts = (str(name), *name.parts) if patterns else ()
    return any(text == pattern or fnmatchcase(text, pattern) for pattern in items(patterns) for text in texts)


def without_dropped(source: Path, found: list[Member], options: ReadOptions) -> list[Member]:
    for pattern in items(options.drop):
        if not any(_matches(member.name, pattern) for member in found):
            raise InputError(f"--drop {shlex.quote(pattern)} matches no file or folder in {source}")
    return [member for member in found if not _matches(member.name, options.drop)]


def clip_sources(source: Path, found: list[Member], options: ReadOptions) -> videos.Sources:
    return videos.clip_sources(source, found, lambda file: _matches(file.name, options.keep))


def _sides(names: Sequence[PurePosixPath], options: ReadOptions) -> tuple[list[str] | None, list[Parts]]:
    """Each sample's side, if folders such as train/ and test/ divide them, and its path without that folder."""
    paths = below_common_folder(
        [name.parent.parent / name.name if name.parent.name == "images" else name for name in names]
    )
    for level in (0, 1):
        tops = [path[level] if len(path) > level + 1 else "" for path in paths]
        folders = {top: side_of(re.sub(r"\d+$", "", top)) for top in tops}
        rests = Counter(rest for side, rest in folders.values() if side).most_common(1)
        sides = {name: side for name, (side, rest) in folders.items() if side and rest == rests[0][0]}
        if divides(set(sides.values())) and not set(sides) & set(items(options.keep)):
            sides |= dict.fromkeys(items(options.keep), TRAIN)
            # Unpacking often gives train/train/. A class may be named train too, but then it has neighbours.
            single = {top for path, top in zip(paths, tops, strict=True) if path[level + 1 : -1][:1] != (top,)}
            inner = [
                PurePosixPath(*path[:level], *path[level + 1 + (top not in single) :])
                for path, top in zip(paths, tops, strict=True)
            ]
            below = iter(below_common_folder([path for path, top in zip(inner, tops, strict=True) if top in sides]))
            parts = [next(below) if top in sides else path[-1:] for path, top in zip(paths, tops, strict=True)]
            return [sides.get(top, "") for top in tops], parts
    return None, paths


def _holds_clips(source: Path, stills: list[Member], movies: int, options: ReadOptions) -> bool:
    """Whether these are videos, or frames in class/clip/ folders, rather than images in class/ folders."""
    if movies:
        return 10 * movies >= len(stills)
    if options.samples in ("files", "folders"):
        return options.samples == "folders"
    paths = _sides([file.name for file in stills], options)[1]
    if not all(re.search(r"\d", path[-1]) and len(path) > 1 for path in paths):
        return False
    if all(len(path) > 2 or UCF.fullmatch(path[-2]) for path in paths):
        return True
    if all(path[-1].lower().startswith("frame") for path in paths):
        raise InputError(
            f"{source} holds frames, such as {stills[0].name}. Use --samples folders if each folder is one clip, or "
            "--samples files if it is a class of images."
        )
    return False


def read(source: Path, everything: list[Member], options: ReadOptions, like: Layout | None) -> Table | None:
    """None if there is no image or video among the files."""
    movies = set(filter(videos.is_video, everything))
    others = sorted((file for file in everything if file not in movies), key=lambda file: file.position)
    media = movies | set(filter(images.is_image, others))
    if not media:
        return None
    found = without_dropped(source, everything, options)
    stills = [file for file in found if file in media and file not in movies]
    known: Whites = dict.fromkeys(("integer", "float"), options.white) if options.white else {}
    if like:
        known = known or {"integer": 65535.0, **like.reading.get("white", {})}
        # New samples need no class folder, and each of them gets an answer.
        options = replace(options, labels="none", pages=options.pages or like.reading.get("pages"))
    if not like.features if like else _holds_clips(source, stills, len(movies.intersection(found)), options):
        table = _clips(source, found, options, known)
    elif stills:
        table = _images(source, stills, replace(options, keep="*") if like else options, known).noting(
            *images.skipped_notes(len(found) - len(stills), [], "images")
        )
    else:
        raise InputError(f"{source} holds no images")
    return table.noting(f"left out {counted(len(everything) - len(found), 'file')}") if options.drop else table


def _clips(source: Path, found: list[Member], options: ReadOptions, known: Whites) -> Table:
    sources = clip_sources(source, found, options)
    whites = videos.white_levels(sources.values(), known)
    clips, notes = videos.store_all(sources, options, whites)
    if not any(videos.is_video(files[0]) for files in sources.values()):
        notes = ("each folder of images is one clip (for single images, use --samples files)", *notes)
    notes = images.skipped_notes(len(found) - sum(map(len, sources.values())), [], "videos") + notes
    table = Table(str(source), np.zeros((len(clips), 0), np.float32), clips=tuple(clips.values()), notes=notes)
    table = _placed(table, list(clips), whites, options)
    if not all(ucf := [UCF.fullmatch(name.name) for name in clips]):
        return table
    named = {"action": [name[1] for name in ucf if name], "group": [name[2] for name in ucf if name]}
    beside = table.beside | {name: np.array(values, object) for name, values in named.items()}
    several = {"labels": "action"} if len(set(named["action"])) > 1 else {}
    return replace(table, beside=beside, stated=several | table.stated | {"groups": "group"})


def _images(source: Path, files: list[Member], options: ReadOptions, known: Whites) -> Table:
    size, first_page = options.image_size(), options.pages == "first"
    pictures, damaged = images.read_pictures(files, size, options.skip_damaged, first_page)
    whites = images.white_levels(pictures, known)
    blank = [file for file in _blank(pictures, whites) if not _matches(file.name, options.keep)]
    pictures = [picture for picture in pictures if picture.file not in blank]
    stack, names = images.stack(pictures, whites), [picture.file.name for picture in pictures]
    notes = images.skipped_notes(0, [file.name for file in damaged], "")
    if blank:
        listed = some([file.name for file in blank])
        count = counted(len(blank), "nearly blank image")
        notes += (f"left out {count} of another size: {listed} (--keep '*' takes them)",)
    table = Table(str(source), stack.reshape(len(stack), -1), shape=stack.shape[1:], notes=notes)
    table, pages = _placed(table, names, whites, options), Counter(names)
    if len(pages) == len(names):
        return table
    paged = [f"{name}#{page + 1}" if count > 1 else str(name) for name, count in pages.items() for page in range(count)]
    beside = table.beside | {"file": table.beside["path"], "path": np.array(paged, object)}
    return replace(table, beside=beside).noting("each page of a file is one image (see --pages)")


def _blank(pictures: list[Picture], whites: Whites) -> list[Member]:
    """Where most images have one size, those of another size with under a quarter of their contrast."""
    ((usual, count),) = Counter(picture.size for picture in pictures).most_common(1)
    if not len(pictures) > count > len(pictures) / 2:
        return []
    contrast = np.array([picture.scaled(whites).std() for picture in pictures])
    odd = np.array([picture.size != usual for picture in pictures])
    return [pictures[i].file for i in np.flatnonzero(odd & (contrast < np.median(contrast[~odd]) / 4))]


def _placed(table: Table, names: list[PurePosixPath], whites: Whites, options: ReadOptions) -> Table:
    """With the columns that the samples' paths give: `path`, `split`, `folder` (the class) and `subfolder`."""
    sides, paths = _sides(names, options)
    columns, stated = {"path": list(map(str, names))}, {"names": "path"}
    if sides:
        columns["split"], stated["split"] = sides, "split"
        tops = below_common_folder(names)
        if others := sorted({path[0] for path, side in zip(tops, sides, strict=True) if not side}):
            table = table.noting(f"on neither side: {some(others)} (--keep adds a folder to the training side)")
    if any(len(path) > 1 for path in paths):
        columns["folder"], stated["labels"] = [path[0] if len(path) > 1 else "" for path in paths], "folder"
        loose = [
            name
            for name, path, side in zip(names, paths, sides or [TRAIN] * len(names), strict=True)
            if len(path) == 1 and side == TRAIN and not _matches(name, options.keep)
        ]
        if loose and not options.labels:
            typed = shlex.quote(",".join(map(str, loose[:20])))
            raise InputError(
                f"{table.source} has {counted(len(loose), 'file')} in no class folder, such as {loose[0]}. "
                f"Leave them out with --drop {typed}, or take them as unlabelled with --keep {typed}; "
                "both take patterns."
            )
    if any(len(path) > 2 for path in paths):
        columns["subfolder"] = ["/".join(path[:-1]) if len(path) > 2 else "" for path in paths]
    return replace(
        table,
        beside={name: np.array(values, object) for name, values in columns.items()},
        stated=stated,
        samples="rows",
        only_features=True,
        reading={"white": dict(whites)} if whites else {},
    ).noting(*(f"{depth} value {level:g} is white" for depth, level in whites.items()))

"""Images as a viewer shows them, in grey, on a scale of 0 to 255."""

import io
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from nmfcli.core import limits
from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.files import FIGURE_SOFTWARE, RECONSTRUCTION_SOFTWARE
from nmfcli.core.progress import track
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.reading.containers import ARCHIVE_ERRORS, Member

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".pgm", ".ppm", ".pbm", ".pnm", ".bmp", ".tif", ".tiff", ".gif", ".webp"}
DATA_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xls", ".mat", ".npy", ".npz", ".gz"}  # not worth a look
# Those that are known by their first bytes. Pillow has others, which it would see in almost any file.
FORMATS = ("PNG", "JPEG", "GIF", "PPM", "BMP", "TIFF", "WEBP", "JPEG2000", "AVIF", "SUN")
DRAWINGS = (FIGURE_SOFTWARE, RECONSTRUCTION_SOFTWARE)  # what nmf draws is no sample
NEW_SUBFILE_TYPE = 254  # a TIFF tag, whose lowest bit marks a thumbnail
GREY = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow weighs red, green and blue
Whites = Mapping[str, float]  # the value that is white, in images of `integer` and of `float` depth


class Damaged(InputError):
    """An image or video that can't be decoded whole."""

    def __init__(self, name: object, cause: object) -> None:
        super().__init__(f"{name} is damaged or of an unknown kind ({cause}); remove it, or use --skip-damaged")


@dataclass(frozen=True)
class Picture:
    """One page of an image file."""

    file: Member
    pixels: Array
    depth: str  # `byte`, or `integer` or `float`, which have no fixed white
    size: tuple[int, int]  # before any resizing, as is the peak
    peak: float

    def scaled(self, whites: Whites) -> Array:
        return self.pixels if self.depth == "byte" else self.pixels / np.float32(whites[self.depth] / 255)


def is_image(member: Member) -> bool:
    """By its content. With an image's suffix it counts whatever it holds, so that damage is reported."""
    if member.hidden or member.suffix in SUFFIXES | DATA_SUFFIXES:
        return not member.hidden and member.suffix in SUFFIXES
    Image.init()
    formats = [name for name in FORMATS if name in Image.OPEN]  # not every Pillow has them all
    try:
        with warnings.catch_warnings(action="ignore"), member.open() as file, Image.open(file, formats=formats):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError, SyntaxError):
        return False


def maker(member: Member) -> str:
    """Return the software that a PNG file names as its maker, or ""."""
    if member.suffix != ".png":
        return ""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            member.open() as file,
            Image.open(file, formats=["PNG"]) as image,
        ):
            return str(image.info.get("Software", ""))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return ""


def _open_for_decoding(member: Member) -> IO[bytes]:
    """Open a file of its own, or copy an archive's member into memory.

    Pillow seeks to the file's end and back, and each step back makes a compressed tar expand again from its start.
    """
    if member.path:
        return member.open()
    limits.require_memory(member.size, f"the image {member.name}")
    with member.open() as file:
        return io.BytesIO(file.read())


def decode(member: Member, first_page: bool = False) -> Iterator[Picture]:
    """Each page or frame, but for previews. A figure that nmf drew has none."""
    too_large = InputError(f"{member.name} is past the limit of {limits.MAX_IMAGE_PIXELS:,} pixels an image")
    try:
        with _open_for_decoding(member) as file:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(file)
            for number, page in enumerate(ImageSequence.Iterator(image)):
                if page.width * page.height > limits.MAX_IMAGE_PIXELS:
                    raise Image.DecompressionBombError
                if page.info.get("Software") in DRAWINGS:
                    return
                if number and getattr(page, "tag_v2", {}).get(NEW_SUBFILE_TYPE, 0) & 1:
                    continue
                _require_exact_length(page, file)
                with warnings.catch_warnings(action="ignore"):
                    low = _low_bytes(page, member, number)
                    pixels, depth = _grey(ImageOps.exif_transpose(page), low)
                if not np.isfinite(pixels).all():
                    raise ValueError("it holds NaN or infinity")
                yield Picture(member, pixels, depth, pixels.shape, float(pixels.max()))
                if first_page or image.format == "MPO":  # a camera's second picture is a preview or a depth map
                    return
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise Damaged(member.name, "no image format matches") from None
    except (OSError, ValueError, SyntaxError, TypeError, *ARCHIVE_ERRORS) as error:
        raise Damaged(member.name, error) from error


def _require_exact_length(image: Any, file: IO[bytes]) -> None:
    """Line-ending conversion adds bytes to a PGM, which shifts the pixels without any error."""
    if image.format == "PPM" and image.tile[0][0] == "raw" and image.mode in ("L", "RGB"):
        file.seek(image.tile[0][2] + image.width * image.height * len(image.mode))
        extra = file.read()
        file.seek(0)
        if extra.strip() or (extra and b"\r\n" in file.read(image.tile[0][2] + 1)):
            raise ValueError("it has more bytes than pixels, as after a line-ending conversion")


def _low_bytes(image: Any, member: Member, page: int) -> Image.Image | None:
    """Of 16-bit colour Pillow keeps the high bytes. Told the opposite byte order, it gives the low ones."""

    def mode(tile: Any) -> str:
        return str(tile.args if isinstance(tile.args, str) else (tile.args or [""])[0])

    if image.mode != "RGB" or not image.tile or not (old := mode(image.tile[0])).startswith("RGB;16") or not old[6:]:
        return None
    new = "RGB;16L" if old[-1] == "B" or (old[-1] == "N" and sys.byteorder == "big") else "RGB;16B"
    with _open_for_decoding(member) as file, Image.open(file) as again:
        again.seek(page)
        again.tile = [
            t._replace(args=new if isinstance(t.args, str) else (new, *(t.args or ())[1:])) for t in again.tile
        ]
        return ImageOps.exif_transpose(again)


def _grey(image: Image.Image, low: Image.Image | None) -> tuple[Array, str]:
    if low is not None:
        return (256 * np.asarray(image, np.float32) + np.asarray(low)) @ GREY, "integer"
    if image.mode.startswith(("I", "F")):  # convert("L") would clip these to white
        return np.asarray(image, np.float32), "float" if image.mode == "F" else "integer"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"), np.float32), "byte"


def white_levels(pictures: Iterable[Picture], known: Whites) -> dict[str, float]:
    """One for each depth in a set, unless it is known: the top of the fewest bits that hold the set's peak."""
    peaks: dict[str, float] = {}
    for picture in pictures:
        peaks[picture.depth] = max(peaks.get(picture.depth, 1.0), picture.peak)

    def level(depth: str, peak: float) -> float:
        if depth == "float" and peak <= 128:
            return float(2 ** math.ceil(math.log2(peak)))
        return float(2 ** max(8, 2 * math.ceil(math.log2(peak + 1) / 2)) - 1)

    return {depth: known.get(depth) or level(depth, peak) for depth, peak in peaks.items() if depth != "byte"}


def resize(pixels: Array, size: tuple[int, int] | None) -> Array:
    """Pillow's bilinear filter widens when it shrinks, so it antialiases, and it never overshoots below 0."""
    if size is None or pixels.shape == size:
        return pixels
    image = Image.fromarray(np.ascontiguousarray(pixels, np.float32))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))


def resized(data: Dataset, size: tuple[int, int] | None) -> Dataset:
    if size is None or size == data.layout.shape:
        return data
    if not data.layout.shape:
        raise InputError("--size needs images; give a matrix's image shape with --shape, such as --shape 42x30")
    limits.require_memory(8 * len(data) * size[0] * size[1], f"{len(data):,} images of {size[0]} × {size[1]}")
    pixels = data.layout.pixels
    samples = np.stack([resize(row[pixels], size).ravel() for row in dense(data.samples)])
    return replace(data, samples=samples, layout=Layout(samples.shape[1], size, reading=data.layout.reading))


def read_pictures(
    files: Sequence[Member], size: tuple[int, int] | None, skip_damaged: bool, first_page: bool = True
) -> tuple[list[Picture], list[Member]]:
    """The resized pages in the files' order, and the files that were skipped as damaged."""
    pages: dict[int, list[Picture]] = {}
    count = len(files)
    with track("reading images", len(files)) as advance:
        for i in sorted(range(len(files)), key=lambda i: files[i].position):
            advance()
            try:
                own: list[Picture] = []
                for picture in decode(files[i], first_page):
                    count, (height, width) = count + bool(own), size or picture.size
                    limits.require_memory(8 * count * height * width, f"{count:,} images of {height} × {width}")
                    own.append(replace(picture, pixels=resize(picture.pixels, size)))
                pages[i] = own
            except Damaged:
                if not skip_damaged:
                    raise
    if not any(pages.values()):
        raise InputError("none of the images can be decoded")
    return [page for i in sorted(pages) for page in pages[i]], [f for i, f in enumerate(files) if i not in pages]


def stack(pictures: Sequence[Picture], whites: Whites) -> Array:
    """Images × height × width."""
    first = pictures[0]
    if other := next((picture for picture in pictures if picture.pixels.shape != first.pixels.shape), None):
        raise InputError(f"{other.file.name} and {first.file.name} differ in size; choose one, such as --size 32x32")
    images = np.empty((len(pictures), *first.pixels.shape), np.float32)
    for image, picture in zip(images, pictures, strict=True):
        image[:] = picture.scaled(whites)
    return images


def skipped_notes(others: int, damaged: Sequence[object], kind: str) -> tuple[str, ...]:
    notes = [f"skipped {counted(others, 'file')} other than {kind}"] if others else []
    return (*notes, f"skipped {len(damaged)} damaged: {abbreviated_list(damaged)}") if damaged else tuple(notes)

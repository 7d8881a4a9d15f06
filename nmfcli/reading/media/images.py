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
        """Return the pixels on a scale of 0 to 255."""
        if self.depth == "byte":
            return self.pixels
        return self.pixels / np.float32(whites[self.depth] / 255)


def is_image(member: Member) -> bool:
    """Tell by its content whether the file is an image.

    A file with an image's suffix counts whatever it holds, so that damage is reported.
    """
    if member.hidden or member.suffix in DATA_SUFFIXES:
        return False
    if member.suffix in SUFFIXES:
        return True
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
    """Yield each page or frame of the file, but for previews. A figure that nmf drew yields none."""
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
    """Raise if a PGM or PPM file has more bytes than pixels.

    Line-ending conversion adds bytes to such a file, which shifts the pixels without any error.
    """
    if image.format != "PPM":
        return
    decoder, _, header_length, _ = image.tile[0]
    if decoder == "raw" and image.mode in ("L", "RGB"):
        channels = len(image.mode)
        file.seek(header_length + image.width * image.height * channels)
        extra = file.read()
        file.seek(0)
        if extra.strip() or (extra and b"\r\n" in file.read(header_length + 1)):
            raise ValueError("it has more bytes than pixels, as after a line-ending conversion")


def _low_bytes(image: Any, member: Member, page: int) -> Image.Image | None:
    """Return the low bytes of a page in 16-bit colour, or None for any other page.

    Of such a page Pillow keeps the high bytes. Told the opposite byte order, it gives the low ones.
    """
    if image.mode != "RGB" or not image.tile:
        return None
    raw_mode = _raw_mode(image.tile[0])
    if not raw_mode.startswith("RGB;16") or raw_mode == "RGB;16":  # without a byte order, it is 16 bits a pixel
        return None
    byte_order = raw_mode[-1]  # Big, Little or Native
    is_big_endian = byte_order == "B" or (byte_order == "N" and sys.byteorder == "big")
    opposite_mode = "RGB;16L" if is_big_endian else "RGB;16B"
    with _open_for_decoding(member) as file, Image.open(file) as reopened:
        reopened.seek(page)
        reopened.tile = [_with_raw_mode(tile, opposite_mode) for tile in reopened.tile]
        return ImageOps.exif_transpose(reopened)


def _raw_mode(tile: Any) -> str:
    """Return how the file stores a Pillow tile's pixels, which is its decoder's only or first argument."""
    if isinstance(tile.args, str):
        return tile.args
    return str(tile.args[0]) if tile.args else ""


def _with_raw_mode(tile: Any, raw_mode: str) -> Any:
    if isinstance(tile.args, str):
        return tile._replace(args=raw_mode)
    arguments = tile.args or ()
    return tile._replace(args=(raw_mode, *arguments[1:]))


def _grey(image: Image.Image, low: Image.Image | None) -> tuple[Array, str]:
    """Return the image's grey pixels and their depth. `low` holds the low bytes of 16-bit colour."""
    if low is not None:
        return (256 * np.asarray(image, np.float32) + np.asarray(low)) @ GREY, "integer"
    if image.mode.startswith(("I", "F")):  # convert("L") would clip these to white
        depth = "float" if image.mode == "F" else "integer"
        return np.asarray(image, np.float32), depth
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"), np.float32), "byte"


def white_levels(pictures: Iterable[Picture], known: Whites) -> dict[str, float]:
    """Return the value that is white for each depth among the pictures, other than bytes.

    Unless it is known, it is the top of the fewest bits that hold the pictures' peak.
    """
    peaks: dict[str, float] = {}
    for picture in pictures:
        peaks[picture.depth] = max(peaks.get(picture.depth, 1.0), picture.peak)

    def level(depth: str, peak: float) -> float:
        if depth == "float" and peak <= 128:
            return float(2 ** math.ceil(math.log2(peak)))
        bits = max(8, 2 * math.ceil(math.log2(peak + 1) / 2))  # an even number
        return float(2**bits - 1)

    return {depth: known.get(depth) or level(depth, peak) for depth, peak in peaks.items() if depth != "byte"}


def resize(pixels: Array, size: tuple[int, int] | None) -> Array:
    """Return the image at this height and width.

    Pillow's bilinear filter widens when it shrinks, so it antialiases, and it never overshoots below 0.
    """
    if size is None or pixels.shape == size:
        return pixels
    image = Image.fromarray(np.ascontiguousarray(pixels, np.float32))
    height, width = size
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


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
    """Return the resized pages in the files' order, and the files that were skipped as damaged."""
    pages: dict[int, list[Picture]] = {}
    count = len(files)  # of images: one for each file, and one for each further page so far
    with track("reading images", len(files)) as advance:
        for i in sorted(range(len(files)), key=lambda i: files[i].position):
            advance()
            try:
                file_pages: list[Picture] = []
                for picture in decode(files[i], first_page):
                    if file_pages:
                        count += 1
                    height, width = size or picture.size
                    limits.require_memory(8 * count * height * width, f"{count:,} images of {height} × {width}")
                    file_pages.append(replace(picture, pixels=resize(picture.pixels, size)))
                pages[i] = file_pages
            except Damaged:
                if not skip_damaged:
                    raise
    if not any(pages.values()):
        raise InputError("none of the images can be decoded")
    pictures: list[Picture] = []
    damaged = []
    for i, file in enumerate(files):
        if i in pages:
            pictures += pages[i]
        else:
            damaged.append(file)
    return pictures, damaged


def stack(pictures: Sequence[Picture], whites: Whites) -> Array:
    """Return an array of images × height × width. Raise if the pictures differ in size."""
    first = pictures[0]
    for other in pictures:
        if other.pixels.shape != first.pixels.shape:
            raise InputError(
                f"{other.file.name} and {first.file.name} differ in size; choose one, such as --size 32x32"
            )
    images = np.empty((len(pictures), *first.pixels.shape), np.float32)
    for image, picture in zip(images, pictures, strict=True):
        image[:] = picture.scaled(whites)
    return images


def skipped_notes(unrelated_count: int, damaged: Sequence[object], kind: str) -> tuple[str, ...]:
    """Return notes on the files that were skipped for being of another kind, and on those that were damaged."""
    notes = []
    if unrelated_count:
        notes.append(f"skipped {counted(unrelated_count, 'file')} other than {kind}")
    if damaged:
        notes.append(f"skipped {len(damaged)} damaged: {abbreviated_list(damaged)}")
    return tuple(notes)

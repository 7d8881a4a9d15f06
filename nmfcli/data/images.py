"""Images as a viewer shows them, in grey, on a scale of 0 to 255."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from nmfcli.core import limits
from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.progress import track
from nmfcli.data.containers import ARCHIVE_ERRORS, Member, folder_labels
from nmfcli.data.dataset import Dataset, Layout, build
from nmfcli.data.reading import Reading

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".pgm", ".ppm", ".pbm", ".pnm", ".bmp", ".tif", ".tiff", ".gif", ".webp"}


class Damaged(InputError):
    """An image or video that can't be decoded whole."""

    def __init__(self, name: object, cause: object) -> None:
        super().__init__(f"{name} is damaged or of an unknown kind ({cause}); remove it, or use --skip-damaged")


def is_image(member: Member) -> bool:
    return member.suffix in SUFFIXES and not member.hidden


def decode(member: Member) -> Array:
    too_large = InputError(f"{member.name} is past the limit of {limits.IMAGE_PIXELS:,} pixels an image")
    try:
        with warnings.catch_warnings(action="ignore"), member.open() as file, Image.open(file) as image:
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "PPM" and image.tile[0][0] == "raw" and image.mode in ("L", "RGB"):
                # Line-ending conversion adds bytes, which shifts the pixels without any error.
                file.seek(image.tile[0][2] + image.width * image.height * len(image.mode))
                extra = file.read()
                file.seek(0)
                if extra.strip() or (extra and b"\r\n" in file.read(image.tile[0][2] + 1)):
                    raise ValueError("it has more bytes than pixels, as after a line-ending conversion")
            pixels = _grey(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise Damaged(member.name, "no image format matches") from None
    except (OSError, ValueError, SyntaxError, *ARCHIVE_ERRORS) as error:
        raise Damaged(member.name, error) from error
    if not np.isfinite(pixels).all():
        raise Damaged(member.name, "it holds NaN or infinity")
    return pixels


def _grey(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # convert("L") would clip 16-bit grey to white
        return np.asarray(np.asarray(image, np.float32) / 257)
    if image.mode == "F":
        pixels = np.asarray(image, np.float32)
        return pixels * 255 if pixels.max() <= 1 else pixels
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"), np.float32)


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


def read_stack(files: Sequence[Member], size: tuple[int, int] | None, skip_damaged: bool) -> tuple[Array, list[Member]]:
    """Images × height × width, and the files that they came from."""
    stack: Array | None = None
    kept = np.ones(len(files), bool)
    with track("reading images", len(files)) as advance:
        for i in sorted(range(len(files)), key=lambda i: files[i].position):
            advance()
            try:
                pixels = decode(files[i])
            except Damaged:
                if not skip_damaged:
                    raise
                kept[i] = False
                continue
            if stack is None:
                height, width = size or pixels.shape
                limits.require_memory(8 * len(files) * height * width, f"{len(files):,} images of {height} × {width}")
                stack, first = np.zeros((len(files), height, width), np.float32), files[i].name
            if size is None and pixels.shape != stack.shape[1:]:
                raise InputError(f"{files[i].name} and {first} differ in size; choose one, such as --size 32x32")
            stack[i] = resize(pixels, size)
    if stack is None:
        raise InputError("none of the images can be decoded")
    return stack if kept.all() else stack[kept], [file for file, keep in zip(files, kept, strict=True) if keep]


def image_set(stack: Array, names: Sequence[object], labels: Sequence[object] | Array | None) -> Dataset:
    layout = Layout(stack[0].size, (stack.shape[1], stack.shape[2]))
    return build(stack.reshape(len(stack), -1), labels, layout=layout, sample_names=tuple(map(str, names)))


def skipped_notes(others: int, damaged: Sequence[object], kind: str) -> tuple[str, ...]:
    notes = [f"skipped {others} file(s) that are not {kind}"] if others else []
    if damaged:
        notes.append(
            f"skipped {len(damaged)} damaged: {', '.join(map(str, damaged[:5]))}{', …' if damaged[5:] else ''}"
        )
    return tuple(notes)


def read_images(found: list[Member], reading: Reading) -> Dataset:
    """A user's images, with a subfolder per class."""
    files = [member for member in found if is_image(member)]
    stack, kept = read_stack(files, reading.image_size(), reading.skip_damaged)
    names = [member.name for member in kept]
    damaged = sorted({member.name for member in files} - set(names))
    data = image_set(stack, names, folder_labels(names))
    return replace(data, notes=skipped_notes(len(found) - len(files), damaged, "images"))

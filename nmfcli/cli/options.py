"""Options that several commands share. They are taken as text; the library's declarations convert and check them."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from nmfcli.core.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=4096, metavar="N", help="Workers. [default: the CPUs allowed]")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that nmf did not write; never an input.")]
Options = dict[str, Any]
# Each option's name, then its placeholder (FLAG, MANY and COLUMNS are special) and its help.
Group = Mapping[str, tuple[str, str]]
FLAG, MANY, COLUMNS = "flag", "NAME=VALUE", "COLUMNS"

READING: Group = {
    "labels": ("FILE|COLUMN", "Where the labels are, or none. Also one-hot columns such as 11-13, or a pattern."),
    "groups": ("FILE|COLUMN", "Each sample's subject or scene; also a pattern for names, such as 'person(\\d+)'."),
    "names": ("COLUMN|none", "The column of sample names."),
    "drop": (COLUMNS, "Leave these out: names, numbers and ranges such as 2-6. For images, patterns of file names."),
    "keep": (COLUMNS, "Take these as features, whatever they look like."),
    "samples": ("rows|columns", "Where a matrix has its samples; pixels for a cube; files or folders for images."),
    "header": ("yes|no", "Whether a table's first row holds names."),
    "variable": ("NAME", "The matrix in a .mat, .npz or .h5ad file, such as X:2 or raw; or a workbook's sheet."),
    "feature_names": ("FILE", "A name on each line: genes, words, bands."),
    "size": ("HxW|native", "Resize images to this height and width. [default: 32x32]"),
    "shape": ("HxW|none", "The shape of the images in a matrix file; none if they are no images."),
    "negatives": ("clip|shift", "Set negative values to 0, or add a constant to all."),
    "missing": ("zero", "Read empty cells and NaN as 0. [default: refuse them]"),
    "unlabelled": ("A,B|none", "The labels that mean no label. [default: NA, NaN, null, ? and the like]"),
    "case": ("ignore|keep", "Whether labels such as cat and Cat are one class, or two."),
    "match": ("ids|order", "How the rows of a label file find their samples."),
    "duplicates": ("together|apart", "Whether many identical samples stay on one side of a split. [default: together]"),
    "rows": ("FIRST-LAST", "The file's rows that hold the table, header included, such as 3- or 1-120."),
    "delimiter": ("NAME", "comma, semicolon, tab, bar or space."),
    "decimal": ("point|comma", "A table's decimal mark."),
    "encoding": ("NAME", "The code page of text that is not Unicode, such as cp1251 or gbk. [default: cp1252]"),
    "pages": ("all|first", "The pages of a TIFF or an animation that are samples. [default: all]"),
    "white": ("VALUE", "What is white in images of more than 8 bits. [default: from the set's peak]"),
    "skip_damaged": (FLAG, "Leave out images and videos that can't be decoded."),
}
FITTING: Group = {
    "data": ("NAME|PATH", "A known or prepared set, or a file or folder. [default: digits]"),
    "rank": ("R", "The number of components. [default: 36, less for small data]"),
    "set": (MANY, "A method's parameter, such as lam=0.3 or gnmf.lam=100. Repeatable; see nmf methods NAME."),
    "seed": ("N", "[default: 0]"),
    "tune": (FLAG, "Choose parameters, encoder and distance by cross-validation on the training samples."),
    "solver": ("auto|mu|hals", "auto is the fastest; mu is the papers' multiplicative rule. [default: auto]"),
    "init": ("random|nndsvd", "The start. [default: random]"),
    "max_iter": ("N", "The iteration cap. [default: 300]"),
    "tol": ("X", "Stop below this relative change an iteration; 0 never stops early. [default: 1e-4]"),
    "dtype": ("float32|float64", "The solver's precision. [default: float32]"),
    "normalize": ("l2|none", "Scale each sample to length 1, or not. [default: l2; none for video]"),
    "encoder": ("NAME", "pinv, nnls, regression or robust. [default: the method's]"),
    "classifier": ("knn|logistic", "[default: knn; logistic for video]"),
    "knn": ("K", "Neighbours that vote. [default: 1]"),
    "distance": ("euclidean|cosine", "[default: the method's]"),
    "blocks": ("RxC", "One model for each image block; RxC+whole adds one for the whole image."),
    "no_saliency": (FLAG, "Describe a video's whole frame, not its salient region."),
}
PROTOCOL: Group = {
    "repeats": ("N", "[default: 20 random splits, or each fixed split once]"),
    "train": ("SHARE|COUNT", "How much of each class trains. [default: 0.5]"),
    "split": ("KIND|PATH", "random, groups, given, a set's own, or stored splits. [default: given or groups, if any]"),
    "task": ("classify|cluster", "[default: classify]"),
    "occlude": ("SHARE", "Cover this share of each query image with a noise square."),
    "disguise": ("eyes|mouth", "Cover each query with a dark band, or its lower half with a texture."),
    "labelled": ("SHARE", "Keep the labels of only this share of the training samples."),
}


def with_options(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives those that were typed as its first argument, a dict."""
    shared = {name: spec for group in groups for name, spec in group.items()}

    def parameter(name: str, placeholder: str, text: str) -> inspect.Parameter:
        kind = bool if placeholder == FLAG else (list[str] if placeholder in (MANY, COLUMNS) else str) | None
        flag = typer.Option(f"--{name.replace('_', '-')}", help=text, metavar=None if kind is bool else placeholder)
        return inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=Annotated[kind, flag],
        )

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            typed = {name: value for name in shared if (value := values.pop(name)) not in (None, False)}
            if typed.pop("no_saliency", False):
                typed["saliency"] = False
            typed |= {name: ",".join(value) for name, value in typed.items() if shared.get(name, "?")[0] == COLUMNS}
            if "set" in typed:
                typed["set"] = dict(map(_assignment, typed["set"]))
            command(typed, **values)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = own + [parameter(name, *spec) for name, spec in shared.items()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in parameters}
        return wrapper

    return decorate


def typed_paths(typed: Mapping[str, Any], *data: str) -> list[str]:
    """What may name an input file, so that an output over one is refused before anything is read."""
    return [*data, *(typed[name] for name in ("labels", "groups", "feature_names") if name in typed)]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"--set takes NAME=VALUE, such as --set lam=0.3, not {text!r}")
    return name.strip(), value

"""Options that several commands share. They are taken as text; the library's declarations convert and check them."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from nmfcli.core.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=4096, metavar="N", help="Workers. [default: the CPUs allowed]")]
Options = dict[str, Any]
# Each option's name, then its placeholder (FLAG and MANY are special) and its help.
Group = Mapping[str, tuple[str, str]]
FLAG, MANY = "flag", "NAME=VALUE"

READING: Group = {
    "size": ("HxW|native", "Resize images to this height and width. [default: 32x32]"),
    "shape": ("HxW", "The shape of the images in a matrix file."),
    "samples": ("rows|columns", "Where a matrix has its samples; for nested image folders, files or folders (clips)."),
    "labels": ("FILE|COLUMN", "Where the labels are, or none. A column named label or class is found without it."),
    "groups": ("FILE|COLUMN", "Each sample's subject or scene; also a pattern for names, such as 'person(\\d+)'."),
    "negatives": ("clip|shift", "Set negative values to 0, or add a constant to all."),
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
    "split": ("KIND|PATH", "random, groups, a split that the set names, or stored splits. [default: groups if any]"),
    "task": ("classify|cluster", "[default: classify]"),
    "occlude": ("SHARE", "Cover this share of each query image with a noise square."),
    "disguise": ("eyes|mouth", "Cover each query with a dark band, or its lower half with a texture."),
    "labelled": ("SHARE", "Keep the labels of only this share of the training samples."),
}


def with_options(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives those that were typed as its first argument, a dict."""
    shared = {name: spec for group in groups for name, spec in group.items()}

    def parameter(name: str, placeholder: str, text: str) -> inspect.Parameter:
        kind = bool if placeholder == FLAG else (list[str] if placeholder == MANY else str) | None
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
            if "set" in typed:
                typed["set"] = dict(map(_assignment, typed["set"]))
            command(typed, **values)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = own + [parameter(name, *spec) for name, spec in shared.items()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in parameters}
        return wrapper

    return decorate


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"--set takes NAME=VALUE, such as --set lam=0.3, not {text!r}")
    return name.strip(), value

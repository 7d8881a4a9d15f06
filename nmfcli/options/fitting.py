"""The options of a fit, and of how its codes are classified."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.options.losses import LOSS_REGISTRY, loss_name
from nmfcli.options.record import Option, Record, Trait, option

DEFAULT_RANK = 36  # for data that is large enough; see `usual_rank`
MAX_SMALL_TABLE_RANK = 8  # up to here, the default rank is half of full rank and not a quarter
MIN_DEFAULT_RANK = 2
AUTO = "auto"  # the value of --rank that asks for the rank that `nmf rank` suggests
INITS = ("random", "nndsvd")  # any other value of --init is a file
CUSTOM = "custom"  # the name of a start that the caller supplies with the samples
CONSENSUS_RESTARTS = 20  # the default of --restarts under --consensus
ENCODERS = ("pinv", "nnls", "regression", "robust", "pruned")
DISTANCES = ("euclidean", "cosine", "manhattan")
STEP_REGISTRY = "nmfcli.pipelines.maps:ALL_STEPS"  # imported only to check a name, so help needs no NumPy
SCALING_WORDS = {"l2": "scaled to length 1", "l1": "scaled to a sum of 1", "none": "not scaled"}


def usual_rank(samples: int, features: int, images: bool = False) -> int:
    """Return the default rank for data of this shape: a quarter of full rank, and at most DEFAULT_RANK.

    Near full rank, a factorization only copies the features or the samples. There are two exceptions. A small table
    needs more than a quarter. Faces need components for each person, so images may have one for every two samples.
    """
    full_rank = min(samples, features)
    counted_samples = 2 * samples if images else samples
    quarter_rank = math.ceil(min(counted_samples, features) / 4)
    small_table_rank = min(full_rank // 2, MAX_SMALL_TABLE_RANK)
    lowest_rank = min(full_rank, MIN_DEFAULT_RANK)
    return min(DEFAULT_RANK, max(quarter_rank, small_table_rank, lowest_rank))


def scaling(normalize: str, preprocess: str | None = None) -> str:
    """Return words for what is done to the samples before a fit, such as "through log1p, then scaled to length 1"."""
    scaled = SCALING_WORDS.get(normalize, f"scaled by {normalize}")
    if not preprocess:
        return scaled
    if normalize == "none":
        return f"through {preprocess}"
    return f"through {preprocess}, then {scaled}"


def _parse_rank(text: str) -> int | str:
    if text.lower() == AUTO:
        return AUTO
    return int(Param("rank", 1, low=1).parse(text))


def _parse_init(text: str) -> str:
    """Return the name of a built-in start in lower case, and a file's name as it is."""
    if text.lower() in INITS:
        return text.lower()
    return text


def _parse_steps(text: str) -> str:
    """Return preprocessing steps such as log1p+scale in lower case. Raise if a step is unknown."""
    if text.lower() == "none":
        return "none"
    step = Param("step", "", registry=STEP_REGISTRY)
    return "+".join(step.parse(name) for name in text.split("+"))


@stored("solving")
@dataclass(frozen=True)
class SolverOptions(Record):
    """Which loss is minimized, by which algorithm, from which start and for how long."""

    solver: str = option(
        "auto",
        "NAME",
        "auto is the method's fastest, and mu the papers' rule; see nmf methods.",
        suggests="nmfcli.methods.registry:SOLVERS",
    )
    init: str = option(
        "random",
        "random|nndsvd|FILE",
        "The start; a file holds components to start from.",
        Trait.PATH | Trait.WHOLE,
        spell=_parse_init,
    )
    max_iter: int = option(300, "N", "The iteration cap.", low=1, high=1e7)
    tol: float = option(
        1e-4,
        "X",
        "Stop below this relative change an iteration; 0 never does.",
        Trait.WHOLE,
        high=1,
        usual="0.0001; 0.003 for video and sequences",
    )
    dtype: str = option(
        "float32",
        "",
        "The solver's precision. A fit too close for float32 is made again in float64.",
        choices=("float32", "float64"),
    )
    loss: str | None = option(
        None,
        "NAME",
        "How the error is measured. beta takes any β from −1 to 3.",
        suggests=LOSS_REGISTRY,
        spell=loss_name,
        usual="the method's",
    )
    restarts: int = option(
        1,
        "N",
        "Keep the lowest objective of this many starts.",
        low=1,
        high=10_000,
        usual=f"1; {CONSENSUS_RESTARTS} for a consensus",
    )
    consensus: bool = option(False, "", "Keep the median of the starts' matched components, not the best start.")


@stored("recipe")
@dataclass(frozen=True)
class Recipe(Record):
    """Every setting that decides a fit, with the defaults filled in. A setting that the method lacks is None."""

    method: str
    rank: int | None = option(
        None,
        "R|auto",
        "The number of components; auto is what nmf rank suggests.",
        spell=_parse_rank,
        usual=f"{DEFAULT_RANK}, less for small data; 192 for video and sequences",
    )
    params: dict[str, Any] = field(default_factory=dict)
    solving: SolverOptions | None = None
    normalize: str = option(
        "l2",
        "NAME",
        "l2 scales each sample to length 1, and l1 to a sum of 1; none leaves it.",
        registry="nmfcli.learners.steps:NORMALIZERS",
        usual="l2 for images; else none",
    )
    blocks: str | None = option(None, "RxC", "One model for each image block; RxC+whole adds one for the whole image.")
    saliency: bool | None = option(None, "", "Describe a video's salient region, or its whole frame.", usual="saliency")
    fps: float | None = option(
        None, "N", "The frame rate at which video is described; 0 takes frames as they come.", high=1000, usual="30"
    )
    shift: bool = False  # set by --negatives shift
    preprocess: str | None = option(
        None, "STEP+STEP", "Steps before --normalize.", spell=_parse_steps, suggests=STEP_REGISTRY
    )
    auto_rank: bool = False  # set by --rank auto. Each fit then chooses `rank` for itself
    basis: str | None = option(
        None,
        "FILE",
        "Known components, held fixed. A larger --rank adds free ones.",
        Trait.PATH | Trait.WHOLE | Trait.UNHASHED,  # the file's content is hashed, not its path
    )
    # The components that were read from the files of --basis and --init. They are never stored.
    guide: Any = field(default=None, compare=False, repr=False)

    @property
    def init_file(self) -> str | None:
        """The file that --init names, or None if the start is a built-in one."""
        if self.solving and self.solving.init not in INITS:
            return self.solving.init
        return None

    def without_files(self, name_of: Callable[[str], str] = lambda path: CUSTOM) -> "Recipe":
        """Return a copy without `guide`, in which `name_of(path)` replaces the paths of --basis and --init."""
        recipe = replace(self, guide=None)
        if self.basis:
            recipe = replace(recipe, basis=name_of(self.basis))
        if self.solving and self.init_file:
            solving = replace(self.solving, init=name_of(self.init_file))
            recipe = replace(recipe, solving=solving)
        return recipe


@stored("scoring")
@dataclass(frozen=True)
class ScoringOptions(Record):
    """How a fit's codes are made and classified. One fit serves any number of these."""

    encoder: str | None = option(
        None, "", "How a sample gets its code.", choices=ENCODERS, usual="by the method and the data"
    )
    classifier: str | None = option(
        "knn", "", "What labels the codes.", choices=("knn", "logistic"), usual="knn; logistic for video and sequences"
    )
    knn: int | None = option(1, "K", "Neighbours that vote.", low=1)
    distance: str | None = option("euclidean", "", "Between codes.", choices=DISTANCES, usual="the method's")


TUNE = Option("tune", False, "Choose parameters, encoder and distance by cross-validation on the training samples.")
GRID = Option(
    "grid",
    None,
    "What --tune chooses among, such as lam=0.1,1,10, for each method with that parameter. Repeatable.",
    metavar="NAME=A,B",
    traits=Trait.LIST,
)
FITTING = (
    *Recipe.options().values(),
    TUNE,
    GRID,
    *SolverOptions.options().values(),
    *ScoringOptions.options().values(),
)
# --data and --set are apart from FITTING, since an experiment file gives them by its structure and not as plain keys.
SUBJECT = (
    Option(
        "data",
        "digits",
        "A known or prepared set, or a file or folder.",
        metavar="NAME|PATH",
        suggests="nmfcli.data.known:KNOWN",
    ),
    Option(
        "set",
        None,
        "A parameter, such as lam=0.3, gnmf.lam=100 or local.cell=3. Repeatable; see nmf methods NAME.",
        metavar="NAME=VALUE",
        traits=Trait.LIST,
    ),
)

"""The options of a fit, and of how its codes are classified."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.options.losses import LOSS_REGISTRY, loss_name
from nmfcli.options.record import Option, Record, Trait, option

DEFAULT_RANK = 36  # for data that is large enough; see `default_rank`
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


def default_rank(samples: int, features: int, images: bool = False) -> int:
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


def scaling_description(normalize: str, preprocess: str | None = None) -> str:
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
        "The algorithm. auto takes the method's fastest, and mu is the multiplicative update rule of the "
        "papers. nmf methods lists each method's solvers.",
        suggests="nmfcli.methods.registry:SOLVERS",
    )
    init: str = option(
        "random",
        "random|nndsvd|FILE",
        "How to initialize the factors: at random, by NNDSVD, or from the components in a file.",
        Trait.PATH | Trait.KEEPS_COMMAS,
        parser=_parse_init,
    )
    max_iter: int = option(300, "N", "The maximum number of iterations.", low=1, high=1e7)
    tol: float = option(
        1e-4,
        "X",
        "Stop when the objective's relative change per iteration falls below this. 0 always runs to --max-iter.",
        Trait.KEEPS_COMMAS,
        high=1,
        usual="0.0001; 0.003 for video and sequences",
    )
    dtype: str = option(
        "float32",
        "",
        "The solver's floating-point precision. A fit whose error is too small for float32 is repeated in float64.",
        choices=("float32", "float64"),
    )
    loss: str | None = option(
        None,
        "NAME",
        "How the fit's error is measured: squared error (frobenius), Kullback-Leibler (kl), Itakura-Saito "
        "(is), a β-divergence with any β from −1 to 3, or a loss that resists outliers.",
        suggests=LOSS_REGISTRY,
        parser=loss_name,
        usual="depends on the method",
    )
    restarts: int = option(
        1,
        "N",
        "Fit this many times from different starts, and keep the fit with the lowest objective.",
        low=1,
        high=10_000,
        usual=f"1; {CONSENSUS_RESTARTS} with --consensus",
    )
    consensus: bool = option(
        False, "", "Match the components of all restarts and keep their median, instead of keeping the best fit."
    )


@stored("recipe")
@dataclass(frozen=True)
class Recipe(Record):
    """Every setting that decides a fit, with the defaults filled in. A setting that the method lacks is None."""

    method: str
    rank: int | None = option(
        None,
        "R|auto",
        "The number of components. auto takes the rank that nmf rank would suggest.",
        parser=_parse_rank,
        usual=f"{DEFAULT_RANK}, less for small data; 192 for video and sequences",
    )
    params: dict[str, Any] = field(default_factory=dict)
    solving: SolverOptions | None = None
    normalize: str = option(
        "l2",
        "NAME",
        "How to scale each sample before the fit: l2 to length 1, l1 to a sum of 1, or not at all.",
        registry="nmfcli.learners.steps:NORMALIZERS",
        usual="l2 for images; else none",
    )
    blocks: str | None = option(
        None,
        "RxC",
        "Cut each image into R rows and C columns of blocks, and fit one model for each block. RxC+whole "
        "adds a model of the whole image.",
    )
    saliency: bool | None = option(
        None,
        "",
        "For video, take features from only the salient (moving) region of each frame, or from the whole frame.",
        usual="saliency",
    )
    fps: float | None = option(
        None,
        "N",
        "For video, the number of frames per second at which features are taken. 0 takes every frame.",
        high=1000,
        usual="30",
    )
    shift: bool = False  # set by --negatives shift
    preprocess: str | None = option(
        None,
        "STEP+STEP",
        "Preprocessing steps, joined by +, such as log1p+scale. They come before --normalize.",
        parser=_parse_steps,
        suggests=STEP_REGISTRY,
    )
    auto_rank: bool = False  # set by --rank auto. Each fit then chooses `rank` for itself
    basis: str | None = option(
        None,
        "FILE",
        "A file of known components, which the fit holds fixed. A larger --rank adds free components.",
        Trait.PATH | Trait.KEEPS_COMMAS | Trait.UNHASHED,  # the file's content is hashed, not its path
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
        None,
        "",
        "How to compute a new sample's code, which is its coefficients on the components. pinv uses the "
        "pseudo-inverse, and nnls non-negative least squares; docs/evaluation.md explains the others.",
        choices=ENCODERS,
        usual="depends on the method and the data",
    )
    classifier: str | None = option(
        "knn",
        "",
        "How to predict a label from a code: by nearest neighbours, or by logistic regression.",
        choices=("knn", "logistic"),
        usual="knn; logistic for video and sequences",
    )
    knn: int | None = option(1, "K", "The number of nearest neighbours that vote on a label.", low=1)
    distance: str | None = option(
        "euclidean",
        "",
        "The distance between codes by which the nearest neighbours are found.",
        choices=DISTANCES,
        usual="depends on the method",
    )


TUNE = Option(
    "tune",
    False,
    "Choose the method's parameters, the encoder and the distance by cross-validation on the training set.",
)
GRID = Option(
    "grid",
    None,
    "The values that --tune tries for a parameter, such as lam=0.1,1,10, in each method that has the "
    "parameter. Can be repeated.",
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
DATA_AND_SET = (
    Option(
        "data",
        "digits",
        "The data: a file, a folder, or the name of a known or prepared data set.",
        metavar="NAME|PATH",
        suggests="nmfcli.data.known:KNOWN",
    ),
    Option(
        "set",
        None,
        "Set a parameter of a method or of a preprocessing step, such as lam=0.3, gnmf.lam=100 or "
        "local.cell=3. Can be repeated. For a method's parameters, see nmf methods NAME.",
        metavar="NAME=VALUE",
        traits=Trait.LIST,
    ),
)

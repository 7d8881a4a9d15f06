"""The options of a fit, and of how its codes are classified."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.options.losses import LOSS_REGISTRY, loss_name
from nmfcli.options.record import Option, Record, Trait, option

DEFAULT_RANK = 36
AUTO = "auto"
INITS = ("random", "nndsvd")
CUSTOM = "custom"  # the start that is given with the samples
CONSENSUS_RESTARTS = 20
ENCODERS = ("pinv", "nnls", "regression", "robust", "pruned")
DISTANCES = ("euclidean", "cosine", "manhattan")


def usual_rank(samples: int, features: int, images: bool = False) -> int:
    """A quarter of full rank, near which a factorization only copies the features or the samples. A small table needs
    more: half, up to 8, and 2 at least. Faces need components for each person, so images may have one for two samples.
    """
    full = min(samples, features)
    quarter = -(-min(samples * (1 + images), features) // 4)
    return min(DEFAULT_RANK, max(quarter, min(full // 2, 8), min(full, 2)))


def scaling(normalize: str, preprocess: str | None = None) -> str:
    words = {"l2": "scaled to length 1", "l1": "scaled to a sum of 1", "none": "not scaled"}.get(
        normalize, f"scaled by {normalize}"
    )
    return f"through {preprocess}" + f", then {words}" * (normalize != "none") if preprocess else words


def _rank(text: str) -> int | str:
    return AUTO if text.lower() == AUTO else int(Param("rank", 1, low=1).parse(text))


def _init(text: str) -> str:
    return text.lower() if text.lower() in INITS else text


def _steps(text: str) -> str:
    step = Param("step", "", registry="nmfcli.pipelines.maps:ALL_STEPS")
    return "none" if text.lower() == "none" else "+".join(map(step.parse, text.split("+")))


@stored("solving")
@dataclass(frozen=True)
class SolverOptions(Record):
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
        spell=_init,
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
    """All that decides a fit, fully resolved. What a method doesn't have is None."""

    method: str
    rank: int | None = option(
        None,
        "R|auto",
        "The number of components; auto is what nmf rank suggests.",
        spell=_rank,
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
    shift: bool = False  # for --negatives shift
    preprocess: str | None = option(
        None, "STEP+STEP", "Steps before --normalize.", spell=_steps, suggests="nmfcli.pipelines.maps:ALL_STEPS"
    )
    auto_rank: bool = False  # for --rank auto. Each fit then chooses its own `rank`
    basis: str | None = option(
        None,
        "FILE",
        "Known components, held fixed. A larger --rank adds free ones.",
        Trait.PATH | Trait.WHOLE | Trait.UNHASHED,  # its content is hashed
    )
    guide: Any = field(default=None, compare=False, repr=False)  # what --basis and --init give. It is never stored

    @property
    def init_file(self) -> str | None:
        return self.solving.init if self.solving and self.solving.init not in INITS else None

    def without_files(self, name_of: Callable[[str], str] = lambda path: CUSTOM) -> "Recipe":
        """Return it without its guide, and with a name in the place of each of that guide's paths."""
        recipe = replace(self, guide=None, basis=self.basis and name_of(self.basis))
        if self.solving and self.init_file:
            return replace(recipe, solving=replace(self.solving, init=name_of(self.init_file)))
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
# An experiment file has these as its structure, not as plain keys.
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

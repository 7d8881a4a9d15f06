"""The options of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nmfcli.core.params import Param
from nmfcli.options.record import Option, Record, Trait, option, settings_text

DEFAULT_VALIDATION_SHARE = 0.2  # the share of each class that clustering sets aside for --tune, by default
MAX_ROUNDING_ERROR = 0.1  # relative to a requested share. A report states the actual share if it is further off
DAMAGE_REGISTRY = "nmfcli.evaluation.corruptions:DAMAGES"  # imported only to check a name, so help needs no NumPy


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def is_far_from_typed(real: float, typed: object) -> bool:
    """Return whether rounding to whole samples has moved the `real` share far from the `typed` one.

    A typed value that is a count, and not a share, is never off.
    """
    return isinstance(typed, float) and abs(real / typed - 1) > MAX_ROUNDING_ERROR


def _parse_corruption(text: str) -> str:
    """Return the standard spelling of KIND:SIZE, which is none for a size of 0. Raise if either part is wrong."""
    if text.lower() == "none":
        return "none"
    kind_text, _, size_text = text.partition(":")
    kind = Param("corruption", "", registry=DAMAGE_REGISTRY).parse(kind_text)
    size = Param(f"the size in {kind}:SIZE", 0.0, high=1, open_high=True).parse(size_text)
    return f"{kind}:{size:.10g}" if size else "none"


def _train_caption(amount: float | int | None) -> str:
    if not amount:
        return ""
    amount_text = str(amount) if isinstance(amount, int) else percent(amount)
    return f"{amount_text} of each class for training"


def _labelled_caption(share: float) -> str:
    return f"{percent(share)} of them labelled" if share < 1 else ""


def _validation_caption(share: float) -> str:
    return f"{percent(share)} set aside for tuning" if share else ""


def _classes_caption(count: int | None) -> str:
    return f"{count} classes at a time" if count else ""


def _corruption_caption(corruption: str) -> str:
    return "" if corruption == "none" else f"corrupted by {corruption}"


@dataclass(frozen=True)
class ProtocolOptions(Record):
    """What is learnt, on which samples, and what is done to the test samples."""

    task: str = option(
        "classify",
        "NAME",
        "What to score. classify: the labels of test samples. cluster: k-means on the codes. reconstruct: "
        "the fitted values. recover: the components, against the true ones. rank: fit once and score "
        "held-out entries.",
        registry="nmfcli.evaluation.task_kinds:TASKS",
    )
    kind: str = "random"  # the name of the splitter, which follows from `task` and `split`
    split: str | None = option(
        None,
        "KIND|PATH",
        "How to divide the samples into a training set and a test set: random; groups, to leave out one "
        "group at a time; given, for the division that came with the data; a split that the data set names; "
        "or a file or folder of stored splits.",
        Trait.KEEPS_COMMAS | Trait.PATH | Trait.UNHASHED,  # the splits themselves are hashed, not their path
        usual="given or groups, if any; else random",
    )
    train: float | int | None = option(
        None,
        "SHARE|COUNT",
        "The share, or the number, of each class's samples that go into the training set.",
        open_low=True,
        high=1e9,
        usual="0.5 in random splits",
        caption=_train_caption,
    )
    seed: int = option(
        0,
        "N",
        "The seed of all random choices, such as initial factors, splits and occlusions.",
        high=2**53,
        caption="seed {}".format,
    )
    labelled: float = option(
        1.0,
        "SHARE",
        "Keep the labels of only this share of the training samples. Clustering sees no labels unless this is below 1.",
        open_low=True,
        high=1,
        caption=_labelled_caption,
    )
    validation: float = option(
        0.0,
        "SHARE",
        "In clustering, the share of each class to set aside for --tune, which alone sees the labels of "
        "these samples. They are not scored.",
        high=1,
        open_high=True,
        usual=f"{DEFAULT_VALIDATION_SHARE} with --tune; else 0",
        caption=_validation_caption,
    )
    classes: int | None = option(
        None,
        "N",
        "Use only this many classes, drawn at random in each repeat.",
        low=2,
        kind=int,
        usual="all",
        caption=_classes_caption,
    )
    occlude: float = option(
        0.0,
        "SHARE",
        "Cover this share of each test image with a square of noise.",
        Trait.TEST_ONLY,
        high=1,
        open_high=True,
    )
    disguise: str = option(
        "none",
        "NAME",
        "Cover a part of each test image: eyes adds a dark band, and mouth a texture over the lower half.",
        Trait.TEST_ONLY,
        registry="nmfcli.evaluation.corruptions:DISGUISES",
    )
    corrupt: str = option(
        "none",
        "KIND:SIZE",
        "Damage the training and test samples, as in missing:0.3. SIZE is a share: of the entries, of the "
        "image's area for block, or of the peak value for gaussian.",
        suggests=DAMAGE_REGISTRY,
        parser=_parse_corruption,
        caption=_corruption_caption,
    )

    @property
    def damage(self) -> tuple[str, float]:
        """The kind and the size that --corrupt gives, such as ("missing", 0.3). The size is 0 if there is none."""
        kind, _, size = self.corrupt.partition(":")
        return kind, float(size or 0)

    def captions(self, shares: Sequence[Mapping[str, float]] = ()) -> list[str]:
        """Return a phrase for each option, with the seed last. An option that needs no mention has an empty one.

        The task, the split and the damage to test images are left out: the splitter and the corruptions word those.
        `shares` has, for each data set, the shares that resulted from rounding the typed ones to whole samples.
        """
        worded_elsewhere = ("task", "split", *self.options(Trait.TEST_ONLY))
        names = [name for name in self.options() if name != "seed"]
        captions = []
        for name in [*names, "seed"]:
            declared = self.options()[name]
            value = getattr(self, name)
            if declared.caption:
                real_shares = [of_data[name] for of_data in shares if name in of_data]
                captions.append(_with_real_shares(declared.caption(value), name, value, real_shares))
            elif value != declared.default and name not in worded_elsewhere:
                captions.append(settings_text({name: value}))
        return captions


def _with_real_shares(caption: str, name: str, typed_share: float, real_shares: list[float]) -> str:
    """Return an option's caption with the range of the real shares in place of the typed share, if any is far off."""
    if not any(is_far_from_typed(share, typed_share) for share in real_shares):
        return caption
    lowest = f"{100 * min(real_shares):.3g}%"
    highest = f"{100 * max(real_shares):.3g}%"
    real_range = lowest if lowest == highest else f"{lowest} to {highest}"
    corrected = caption.replace(percent(typed_share), real_range)
    return f"{corrected} ({name}={typed_share:g}, in whole samples)"


REPEATS = Option(
    "repeats",
    None,
    "The number of random splits. With fixed splits, the number of passes over them; with stored "
    "splits, how many of them are used.",
    low=1,
    high=1e12,
    kind=int,
    usual="20 random splits, or each fixed split once",
    traits=Trait.UNHASHED,
)
PROTOCOL = (REPEATS, *ProtocolOptions.options().values())

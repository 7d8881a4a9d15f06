"""The options of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nmfcli.core.params import Param
from nmfcli.options.record import Option, Record, Trait, option, settings_text

VALIDATION = 0.2


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def is_off(real: float, typed: object) -> bool:
    """Whether a share came to something a tenth from it, in whole samples."""
    return isinstance(typed, float) and abs(real / typed - 1) > 0.1


def _corruption(text: str) -> str:
    if text.lower() == "none":
        return "none"
    kind, _, size = text.partition(":")
    kind = Param("corruption", "", registry="nmfcli.evaluation.corruptions:DAMAGES").parse(kind)
    share = Param(f"the size in {kind}:SIZE", 0.0, high=1, open_high=True).parse(size)
    return f"{kind}:{share:.10g}" if share else "none"


@dataclass(frozen=True)
class ProtocolOptions(Record):
    """What is learnt, on which samples, and what is done to the test samples."""

    task: str = option(
        "classify",
        "NAME",
        "What is learnt and scored. rank is one start of nmf rank.",
        registry="nmfcli.evaluation.task_kinds:TASKS",
    )
    kind: str = "random"  # the splitter that `task` and `split` come to
    split: str | None = option(
        None,
        "KIND|PATH",
        "random, groups, given, a set's own, or stored splits.",
        Trait.WHOLE | Trait.PATH | Trait.UNHASHED,  # the splits' content is hashed
        usual="given or groups, if any; else random",
    )
    train: float | int | None = option(
        None,
        "SHARE|COUNT",
        "How much of each class trains.",
        open_low=True,
        high=1e9,
        usual="0.5 in random splits",
        caption=lambda n: n and f"{n if isinstance(n, int) else percent(n)} of each class for training",
    )
    seed: int = option(0, "N", "Decides splits, starts and occlusions.", high=2**53, caption="seed {}".format)
    labelled: float = option(
        1.0,
        "SHARE",
        "Keep the labels of only this share of the training samples. Clustering has none unless it is below 1.",
        open_low=True,
        high=1,
        caption=lambda share: f"{percent(share)} of them labelled" * (share < 1),
    )
    validation: float = option(
        0.0,
        "SHARE",
        "In clustering, the share of each class whose labels only --tune sees. Those samples are not scored.",
        high=1,
        open_high=True,
        usual=f"{VALIDATION} with --tune; else 0",
        caption=lambda share: share and f"{percent(share)} set aside for tuning",
    )
    classes: int | None = option(
        None,
        "N",
        "Each repeat draws this many classes at random.",
        low=2,
        kind=int,
        usual="all",
        caption=lambda count: count and f"{count} classes at a time",
    )
    occlude: float = option(
        0.0, "SHARE", "Cover this share of each test image with a noise square.", Trait.QUERY, high=1, open_high=True
    )
    disguise: str = option(
        "none",
        "NAME",
        "Cover each test image: eyes is a dark band, and mouth a texture over the lower half.",
        Trait.QUERY,
        registry="nmfcli.evaluation.corruptions:DISGUISES",
    )
    corrupt: str = option(
        "none",
        "KIND:SIZE",
        "Damage all samples, as in missing:0.3. The size is a share of the entries, a block's area or the peak.",
        suggests="nmfcli.evaluation.corruptions:DAMAGES",
        spell=_corruption,
        caption=lambda text: "" if text == "none" else f"corrupted by {text}",
    )

    @property
    def damage(self) -> tuple[str, float]:
        """The kind and the size in `corrupt`."""
        kind, _, size = self.corrupt.partition(":")
        return kind, float(size or 0)

    def captions(self, shares: Sequence[Mapping[str, float]] = ()) -> list[str]:
        """Its options in words, the seed last. The splitter and the corruptions word their own.

        `shares` has, for each data set, what a share came to in whole samples. That is stated if it is a tenth off.
        """
        found, worded = [], ("task", "split", *self.options(Trait.QUERY))
        for name, own in sorted(self.options().items(), key=lambda item: item[0] == "seed"):
            value, real = getattr(self, name), sorted(share[name] for share in shares if name in share)
            if not own.caption:
                found += [settings_text({name: value})] if value != own.default and name not in worded else []
            elif any(is_off(share, value) for share in real):
                span = " to ".join(dict.fromkeys(f"{100 * share:.3g}%" for share in (real[0], real[-1])))
                found.append(f"{own.caption(value).replace(percent(value), span)} ({name}={value:g}, in whole samples)")
            else:
                found.append(own.caption(value))
        return found


REPEATS = Option(
    "repeats",
    None,
    "How many splits, or passes over fixed ones.",
    low=1,
    high=1e12,
    kind=int,
    usual="20 random splits, or each fixed split once",
    traits=Trait.UNHASHED,
)
PROTOCOL = (REPEATS, *ProtocolOptions.options().values())

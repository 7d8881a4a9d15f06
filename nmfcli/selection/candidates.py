"""The resolved settings of one configuration, and the check for typed options that no configuration uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.progress import log
from nmfcli.methods import plugins
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.options.record import flag
from nmfcli.pipelines.catalogue import declaration

OFF_VALUES = ("none", "0.0")  # they switch an option off, so the option is None although it had its effect


@dataclass(frozen=True)
class Candidates:
    """The settings that a configuration may be fitted and scored with.

    The first recipe and the first scoring are the defaults. Any others are for `--tune` to choose among.
    """

    recipes: tuple[Recipe, ...]
    scorings: tuple[ScoringOptions, ...]
    tune: bool
    # The versions of all else that the results depend on: the numerics, a network's weights and, last, the digest of
    # a plug-in's source.
    version: tuple[object, ...]
    reference: str  # the method's name or file, by which another process finds the method
    defaults: Mapping[str, Any] = field(default_factory=dict)  # those that the steps, the data or the task have set
    codes: Array | None = field(default=None, compare=False)  # they replace the samples under --method codes:FILE

    @property
    def recipe(self) -> Recipe:
        """The default recipe."""
        return self.recipes[0]

    def unused_options(self, typed: Mapping[str, Any]) -> list[str]:
        """Return the typed options that this method, classifier or kind of data has no use for."""
        recipe = self.recipe
        values = recipe.values() | self.scorings[0].values()
        if recipe.solving:
            values |= recipe.solving.values()
            del values["loss"]  # where None means the method's own loss
        else:
            values |= dict.fromkeys(SolverOptions.options())
        if recipe.auto_rank:
            del values["rank"]  # which is None until a fit chooses it
        unset = {name for name, value in values.items() if value is None}
        return [name for name in typed if name in unset and str(typed[name]) not in OFF_VALUES]

    def load_method(self) -> None:
        """Load the method in a worker, and raise if it is a plug-in whose file has changed.

        A worker that was not forked reads a plug-in anew.
        """
        plugin = plugins.LOADED.get(declaration(self.reference).name)
        if plugin and plugin.digest != self.version[-1]:
            raise InputError(f"{plugin.file} was edited during the run; run the command again")


def check_options_used(chosen: Sequence[tuple[Mapping[str, Any], Candidates]]) -> None:
    """Warn of each typed option that no configuration uses, or raise if the classifier rules the option out.

    `chosen` holds each configuration's typed options and candidates.
    """
    used_names: set[str] = set()
    ignored_by = {}  # for each option, the last configuration that has no use for it
    for typed, candidates in chosen:
        unused_names = candidates.unused_options(typed)
        used_names.update(name for name in typed if name not in unused_names)
        for name in unused_names:
            ignored_by[name] = (typed, candidates)

    for name, (typed, candidates) in ignored_by.items():
        if name in used_names:
            continue
        if name in ("knn", "distance") and candidates.scorings[0].classifier:
            raise InputError(f"{flag(name)} is for --classifier knn, not for {typed['classifier']}")
        log.warning("%s has no effect on %s with this data", flag(name), candidates.recipe.method)

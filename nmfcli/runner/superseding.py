"""Which of all the runs in a store still count."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from nmfcli.runner.manifest import ListedConfiguration, Manifest

Aspect = Callable[[Manifest, ListedConfiguration], tuple[Hashable, list[str]]]


def current(manifests: list[Manifest]) -> tuple[list[Manifest], set[str]]:
    """Of manifests, oldest first: those that still count, each cut to its configurations that do; and the tasks that
    only the rest list.

    A newer run replaces the other versions of its experiment, the configurations on other content of its data sets or
    stored splits, and those that it has with other task hashes. Of a configuration's repeats, the most count.
    """
    runs = [run for i, run in enumerate(manifests) if not (run.name and _is_replaced(run, manifests[i + 1 :]))]
    runs = _newest(runs, lambda run, own: (own.origin, [run.datasets[own.origin].digest]))
    runs = _newest(runs, lambda run, own: ((own.origin, own.protocol.split), own.splits))
    runs = _newest(_splits_by_content(runs), lambda run, own: (own.identity, own.tasks))
    return runs, _tasks(manifests) - _tasks(runs)


def _is_replaced(run: Manifest, later: list[Manifest]) -> bool:
    last = next((other for other in later[::-1] if other.is_of(run)), None)
    return last is not None and (last.version != run.version or run.version is None)


def _listed(runs: list[Manifest]) -> Iterator[tuple[Manifest, ListedConfiguration]]:
    return ((run, config) for run in runs for config in run.configurations)


def _tasks(runs: list[Manifest]) -> set[str]:
    return {key for _, config in _listed(runs) for key in config.tasks}


def _newest(runs: list[Manifest], aspect: Aspect) -> list[Manifest]:
    """`aspect` gives a name and its hashes. Keep what agrees with the name's newest hashes, or with their start."""
    newest: dict[Hashable, list[str]] = {}

    def agrees(name: Hashable, hashes: list[str]) -> bool:
        return newest.get(name, [])[: len(hashes)] == hashes

    for name, hashes in (aspect(*pair) for pair in _listed(runs)):
        newest |= {} if agrees(name, hashes) else {name: hashes}
    return [replace(run, configurations=[c for c in run.configurations if agrees(*aspect(run, c))]) for run in runs]


def _splits_by_content(runs: list[Manifest]) -> list[Manifest]:
    """Stored splits that were moved or copied all get their newest name."""
    names = {(c.origin, c.protocol.kind, *c.splits): c.protocol.split for _, c in _listed(runs) if c.splits}

    def named(config: ListedConfiguration) -> ListedConfiguration:
        name = names.get((config.origin, config.protocol.kind, *config.splits))
        return replace(config, protocol=replace(config.protocol, split=name)) if name else config

    return [replace(run, configurations=list(map(named, run.configurations))) for run in runs]

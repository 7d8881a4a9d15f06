"""Which of all the runs in a store still count. Nothing is deleted: superseded results are only left out of reports."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from nmfcli.runner.manifest import ListedConfiguration, Manifest


class Version(NamedTuple):
    """Something that a configuration depends on, and the hashes that it had in that configuration's run."""

    name: Hashable
    hashes: list[str]


def current_runs(manifests: list[Manifest]) -> tuple[list[Manifest], set[str]]:
    """Return the runs that still count, and the hashes of the tasks that no longer do.

    `manifests` must be oldest first. Each run that is returned has only its configurations that still count.

    A newer run supersedes:
    - the other versions of its experiment;
    - the configurations on other content of its data sets, or of its stored splits;
    - the configurations that it has too, if their task hashes differ. More or fewer repeats are no difference.
    """
    runs = []
    for index, run in enumerate(manifests):
        if not _is_replaced(run, later_runs=manifests[index + 1 :]):
            runs.append(run)
    runs = _keep_newest(runs, _version_of_data)
    runs = _keep_newest(runs, _version_of_splits)
    runs = _with_newest_split_names(runs)
    runs = _keep_newest(runs, _version_of_tasks)
    return runs, _task_keys(manifests) - _task_keys(runs)


def _is_replaced(run: Manifest, later_runs: list[Manifest]) -> bool:
    """Return whether the latest run of the same experiment has another version. An unknown version counts as other."""
    if not run.name:
        return False
    for later_run in reversed(later_runs):
        if later_run.is_same_experiment(run):
            return run.version is None or later_run.version != run.version
    return False


def _version_of_data(run: Manifest, config: ListedConfiguration) -> Version:
    return Version(config.origin, [run.datasets[config.origin].digest])


def _version_of_splits(run: Manifest, config: ListedConfiguration) -> Version:
    return Version((config.origin, config.protocol.split), config.splits)


def _version_of_tasks(run: Manifest, config: ListedConfiguration) -> Version:
    return Version(config.identity, config.tasks)


def _keep_newest(
    runs: list[Manifest], version_of: Callable[[Manifest, ListedConfiguration], Version]
) -> list[Manifest]:
    """Return the runs with only the configurations whose version agrees with the newest one of the same name.

    A version agrees if its hashes are the newest ones or their beginning, which is what fewer repeats give.
    """
    newest_hashes: dict[Hashable, list[str]] = {}

    def agrees(version: Version) -> bool:
        return newest_hashes.get(version.name, [])[: len(version.hashes)] == version.hashes

    for run, config in _all_configurations(runs):
        version = version_of(run, config)
        if not agrees(version):
            newest_hashes[version.name] = version.hashes

    trimmed_runs = []
    for run in runs:
        configurations = [config for config in run.configurations if agrees(version_of(run, config))]
        trimmed_runs.append(replace(run, configurations=configurations))
    return trimmed_runs


def _with_newest_split_names(runs: list[Manifest]) -> list[Manifest]:
    """Return the runs with one name, the newest, for stored splits that were moved or copied."""

    def content(config: ListedConfiguration) -> tuple[str, ...]:
        return config.origin, config.protocol.kind, *config.splits

    newest_names = {content(config): config.protocol.split for _, config in _all_configurations(runs) if config.splits}

    def renamed(config: ListedConfiguration) -> ListedConfiguration:
        name = newest_names.get(content(config))
        if not name:
            return config
        return replace(config, protocol=replace(config.protocol, split=name))

    renamed_runs = []
    for run in runs:
        configurations = [renamed(config) for config in run.configurations]
        renamed_runs.append(replace(run, configurations=configurations))
    return renamed_runs


def _all_configurations(runs: list[Manifest]) -> Iterator[tuple[Manifest, ListedConfiguration]]:
    for run in runs:
        for config in run.configurations:
            yield run, config


def _task_keys(runs: list[Manifest]) -> set[str]:
    keys: set[str] = set()
    for _, config in _all_configurations(runs):
        keys.update(config.tasks)
    return keys

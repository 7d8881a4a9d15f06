"""The result store: a folder of immutable files that are named by hashes.

    runs/NAME-HASH.json        a manifest: what one run set out to do
    tasks/HA/HASH.json         a task's result
    task-models/HA/HASH.npz    a task's model
    failures/HA/HASH.json      why a task failed when it was last tried

It has no database and no lock, so it is safe on NFS, and two stores merge by copying one into the other. Each file
appears under its name only once it is whole. A task is done exactly if its result is there and its checksum is right,
so a run that is killed at any moment loses only the tasks that it was computing.
"""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.files import require_folder, require_format, safe_name, write_text
from nmfcli.core.hashing import digest
from nmfcli.core.progress import log
from nmfcli.core.text import counted
from nmfcli.core.validation import validated
from nmfcli.evaluation.results import DETAILS, Result
from nmfcli.runner.manifest import Manifest
from nmfcli.runner.superseding import current_runs

FORMAT = 1  # the version of the store's files
CHECKSUM_KEY = "crc32"


@dataclass(frozen=True)
class Failure:
    """Why a task has no result. A failed task is tried again by the next run."""

    cause: str
    traceback: str = ""


def _result_text(result: Result) -> str:
    """Return a result as one JSON object on two lines.

        {"format": 1, …, "accuracy": 95.0,
        "queries":[…],…,"crc32":"0a1b2c3d"}

    The long lists are on the second line, so that a reader of the scores needn't parse them. The last value is a
    checksum of all that comes before its key.
    """
    short_fields = result.as_json()
    long_fields = {}
    for name in DETAILS:
        long_fields[name] = short_fields.pop(name)
    first_line = json.dumps({"format": FORMAT, **short_fields}, allow_nan=False).removesuffix("}")
    second_line = json.dumps(long_fields, separators=(",", ":")).removeprefix("{").removesuffix("}")
    body = f"{first_line},\n{second_line},"
    return body + _ending(body.encode())


def _ending(body: bytes) -> str:
    """Return the text that closes a result's file: the checksum of this body, and the last brace."""
    return f'"{CHECKSUM_KEY}":"{zlib.crc32(body):08x}"}}\n'


def _is_intact(content: bytes) -> bool:
    """Return whether a result's file ends in the right checksum."""
    body, key, rest = content.rpartition(f'"{CHECKSUM_KEY}":'.encode())
    return key + rest == _ending(body).encode()


@dataclass(frozen=True)
class Store:
    """A folder of results. A `key` is the hash of a task."""

    folder: Path

    def __post_init__(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder for results")

    def _path(self, kind: str, key: str, suffix: str = ".json") -> Path:
        # A key may come from a manifest, and must not lead out of the folder.
        if not re.fullmatch(r"[0-9a-f]{32}", key):
            raise InputError(f"a manifest in {self.folder} is damaged: {key!r} is no task hash")
        return self.folder / f"{kind}/{key[:2]}/{key}{suffix}"

    def model_path(self, key: str) -> Path:
        return self._path("task-models", key, ".npz")

    def put(self, result: Result) -> None:
        """Store a result, which marks its task as done. Any earlier failure is removed only once that has worked."""
        text = _result_text(result)
        write_text(self._path("tasks", result.task), text)
        self.forget_failure(result.task)

    def get(self, key: str, details: bool = False) -> Result | None:
        """Return a task's result, with its predictions and other long lists only if `details` is true.

        It returns None if the file is missing, cut short or otherwise damaged. The task is then still to be done.
        """
        path = self._path("tasks", key)
        try:
            content = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not _is_intact(content):
            return None
        if details:
            stored = json.loads(content)
        else:
            first_line = content[: content.index(b",\n")]
            stored = json.loads(first_line + b"}")
        version = stored.pop("format")
        require_format(path, version, FORMAT)
        stored.pop(CHECKSUM_KEY, None)
        if stored["task"] != key:
            return None
        return Result.from_json(stored)

    def put_failure(self, key: str, failure: Failure) -> None:
        write_text(self._path("failures", key), json.dumps({"format": FORMAT, "task": key, **vars(failure)}))

    def forget_failure(self, key: str) -> None:
        self._path("failures", key).unlink(missing_ok=True)

    def failure(self, key: str) -> Failure | None:
        """Return why the task failed, or None if there is no readable record of that."""
        try:
            stored = json.loads(self._path("failures", key).read_bytes())
            return Failure(str(stored["cause"]), stored.get("traceback", ""))
        except (OSError, ValueError, KeyError):
            return None

    def status(self, keys: Iterable[str]) -> tuple[dict[str, int], list[Failure]]:
        """Return how many of these tasks are done, failed and pending, and return the failures."""
        counts = {"done": 0, "failed": 0, "pending": 0}
        failures = []
        for key in set(keys):
            if self.get(key):
                counts["done"] += 1
                continue
            failure = self.failure(key)
            if failure:
                counts["failed"] += 1
                failures.append(failure)
            else:
                counts["pending"] += 1
        return counts, failures

    def put_manifest(self, manifest: Manifest) -> None:
        """Store a manifest under a name that depends only on what it runs, so all shards of a run write one file."""
        require_folder(self.folder)
        stored = asdict(manifest)
        stored["cells"] = stored.pop("configurations")  # the file format's name for them
        name = safe_name(manifest.name or "eval")
        content_hash = digest(stored["cells"], manifest.file, manifest.version)
        path = self.folder / "runs" / f"{name}-{content_hash[:12]}.json"
        write_text(path, json.dumps({"format": FORMAT, **stored}))

    def put_manifest_and_warn(self, manifest: Manifest) -> None:
        """Store a manifest, and warn if it supersedes finished results, which reports will then leave out."""
        earlier_runs = self.manifests()
        self.put_manifest(manifest)
        _, superseded_now = current_runs([*earlier_runs, manifest])
        _, superseded_before = current_runs(earlier_runs)
        count = sum(self.get(key) is not None for key in superseded_now - superseded_before)
        if count:
            source = "an earlier version of this experiment, its data or its methods"
            log.warning("this run supersedes %s of %s: kept, but not reported", counted(count, "result"), source)

    def manifests(self) -> list[Manifest]:
        """Return the manifests of all runs, oldest first. One that is no valid JSON is left out, with a warning."""
        manifests = []
        for path in sorted(self.folder.glob("runs/[!.]*.json")):
            try:
                stored = json.loads(path.read_bytes())
                version = stored.pop("format")
                stored["configurations"] = stored.pop("cells", None)
            except (ValueError, KeyError, TypeError, AttributeError):
                log.warning("%s is damaged and is left out; run its experiment again to repair it", path)
                continue
            require_format(path, version, FORMAT)
            manifests.append(validated(Manifest, stored, f"{path} is damaged, or is from a newer nmfcli"))
        return sorted(manifests, key=lambda manifest: manifest.created)

"""The result store: immutable files named by hashes. It has no database and no lock, so it is safe on NFS,
and two stores merge by copying one into the other."""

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
from nmfcli.runner.superseding import current

FORMAT = 1


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""


@dataclass(frozen=True)
class Store:
    folder: Path

    def __post_init__(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder for results")

    def _path(self, kind: str, key: str, suffix: str = ".json") -> Path:
        if not re.fullmatch(r"[0-9a-f]{32}", key):
            raise InputError(f"a manifest in {self.folder} is damaged: {key!r} is no task hash")
        return self.folder / f"{kind}/{key[:2]}/{key}{suffix}"

    def model_path(self, key: str) -> Path:
        return self._path("task-models", key, ".npz")

    def put(self, result: Result) -> None:
        """One JSON object on two lines, so that a reader of the scores needn't parse the long lists. Its last
        value is a checksum of all before it."""
        key, facts = result.task, result.as_json()
        details = {name: facts.pop(name) for name in DETAILS}
        head = json.dumps({"format": FORMAT, **facts}, allow_nan=False)[:-1]
        text = f"{head},\n{json.dumps(details, separators=(',', ':'))[1:-1]},"
        write_text(self._path("tasks", key), f'{text}"crc32":"{zlib.crc32(text.encode()):08x}"}}\n')
        self.forget_failure(key)

    def get(self, key: str, details: bool = False) -> Result | None:
        """None where the file is missing, cut or otherwise damaged: the task is then still to do."""
        path = self._path("tasks", key)
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        text, _, end = data.rpartition(b'"crc32":')
        if end != b'"%08x"}\n' % zlib.crc32(text):
            return None
        stored = json.loads(data if details else text[: text.index(b",\n")] + b"}")
        require_format(path, stored.pop("format"), FORMAT)
        stored.pop("crc32", None)
        return Result.from_json(stored) if stored["task"] == key else None

    def put_failure(self, key: str, failure: Failure) -> None:
        write_text(self._path("failures", key), json.dumps({"format": FORMAT, "task": key, **vars(failure)}))

    def forget_failure(self, key: str) -> None:
        self._path("failures", key).unlink(missing_ok=True)

    def failure(self, key: str) -> Failure | None:
        try:
            stored = json.loads(self._path("failures", key).read_bytes())
            return Failure(str(stored["cause"]), stored.get("traceback", ""))
        except (OSError, ValueError, KeyError):
            return None

    def status(self, keys: Iterable[str]) -> tuple[dict[str, int], list[Failure]]:
        """The counts of done, failed and pending tasks, and the failures."""
        wanted = set(keys)
        left = [key for key in wanted if not self.get(key)]
        failed = list(filter(None, map(self.failure, left)))
        return {"done": len(wanted) - len(left), "failed": len(failed), "pending": len(left) - len(failed)}, failed

    def put_manifest(self, manifest: Manifest) -> None:
        """Shards of one experiment write the same name."""
        require_folder(self.folder)
        stored = asdict(manifest)
        stored["cells"] = stored.pop("configurations")
        name = (
            f"{safe_name(manifest.name or 'eval')}-{digest(stored['cells'], manifest.file, manifest.version)[:12]}.json"
        )
        write_text(self.folder / "runs" / name, json.dumps({"format": FORMAT, **stored}))

    def announce(self, manifest: Manifest) -> None:
        """`put_manifest`, with a message on the finished results that it takes out of the report."""
        earlier = self.manifests() if any(self.folder.glob("runs/*.json")) else []
        self.put_manifest(manifest)
        hidden = current([*earlier, manifest])[1] - current(earlier)[1]
        if count := sum(self.get(key) is not None for key in hidden):
            why = "an earlier version of this experiment, its data or its methods"
            log.warning("this run supersedes %s of %s: kept, but not reported", counted(count, "result"), why)

    def manifests(self) -> list[Manifest]:
        """Oldest first."""
        found = []
        for path in sorted(self.folder.glob("runs/[!.]*.json")):
            try:
                stored = json.loads(path.read_bytes())
                version, stored["configurations"] = stored.pop("format"), stored.pop("cells", None)
            except (ValueError, KeyError, TypeError, AttributeError):
                log.warning("%s is damaged and is left out; running its experiment again mends it", path)
                continue
            require_format(path, version, FORMAT)
            found.append(validated(Manifest, stored, f"{path} is damaged, or is from a newer nmfcli"))
        return sorted(found, key=lambda manifest: manifest.created)

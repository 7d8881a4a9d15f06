"""The result store: immutable files named by hashes. It has no database and no lock, so it is safe on NFS,
and two stores merge by copying one into the other."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.files import require_format, safe_name, write_text
from nmfcli.core.hashing import digest
from nmfcli.core.progress import log

FORMAT = 1
Record = dict[str, Any]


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

    def put(self, key: str, facts: Mapping[str, Any], details: Mapping[str, Any]) -> None:
        """One JSON object on two lines, so that a reader of the scores needn't parse the long lists. Its last
        value is a checksum of all before it."""
        head = json.dumps({"format": FORMAT, "task": key, **facts}, allow_nan=False)[:-1]
        text = f"{head},\n{json.dumps(details, separators=(',', ':'))[1:-1]},"
        write_text(self._path("tasks", key), f'{text}"crc32":"{zlib.crc32(text.encode()):08x}"}}\n')
        self._path("failures", key).unlink(missing_ok=True)

    def get(self, key: str, details: bool = False) -> Record | None:
        """None where the file is missing, cut or otherwise damaged: the task is then still to do."""
        path = self._path("tasks", key)
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        text, _, end = data.rpartition(b'"crc32":')
        if end != b'"%08x"}\n' % zlib.crc32(text):
            return None
        record: Record = json.loads(data if details else text[: text.index(b",\n")] + b"}")
        require_format(path, record["format"], FORMAT)
        return record if record["task"] == key else None

    def put_failure(self, key: str, cause: str) -> None:
        write_text(self._path("failures", key), json.dumps({"format": FORMAT, "task": key, "cause": cause}))

    def failure(self, key: str) -> str | None:
        try:
            return str(json.loads(self._path("failures", key).read_bytes())["cause"])
        except (OSError, ValueError, KeyError):
            return None

    def status(self, keys: Iterable[str]) -> tuple[dict[str, int], Counter[str]]:
        """The counts of done, failed and pending tasks, and the failures' causes."""
        wanted = set(keys)
        left = [key for key in wanted if not self.get(key)]
        causes = Counter(filter(None, map(self.failure, left)))
        return {
            "done": len(wanted) - len(left),
            "failed": causes.total(),
            "pending": len(left) - causes.total(),
        }, causes

    def put_manifest(self, manifest: Record) -> None:
        """Shards of one experiment write the same name."""
        name = f"{safe_name(manifest['name'] or 'eval')}-{digest(manifest['cells'])[:12]}.json"
        write_text(self.folder / "runs" / name, json.dumps({"format": FORMAT, **manifest}))

    def manifests(self) -> list[Record]:
        """Oldest first."""
        found = []
        for path in sorted(self.folder.glob("runs/[!.]*.json")):
            try:
                manifest = json.loads(path.read_bytes())
                version = manifest["format"]
            except (ValueError, KeyError, TypeError):
                log.warning("%s is damaged and is left out; running its experiment again mends it", path)
                continue
            require_format(path, version, FORMAT)
            found.append(manifest)
        return sorted(found, key=lambda manifest: manifest["created"])

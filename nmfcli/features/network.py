"""The pooled, rectified activations of a pretrained network."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import settings
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, Unavailable, require_extra
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.progress import log, track
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset
from nmfcli.features import cache as feature_cache

DEFAULT_NETWORK = "facebook/dinov2-small"
VERSION = 1
BATCH = 16
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


def _complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


@cache
def locate(name: str) -> Path:
    """The network's folder: the one named, or the copy of a Hugging Face model, fetched if need be."""
    require_extra("deep", "transformers", "A pretrained network")
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name)
    if not _complete(folder):
        raise InputError(f"network {name} needs a config.json and safetensors weights; pickled ones are not read")
    return folder


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _complete(Path(config).parent):
            return Path(config).parent
        if not settings.offline():
            log.info("downloading %s from Hugging Face", name)
            return Path(snapshot_download(name, allow_patterns=FILES))
        cause = "NMF_OFFLINE forbids downloading it"
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = f"it could not be downloaded ({type(error).__name__})"
    raise Unavailable(
        f"network {name} is no folder and is not cached, and {cause}.\n"
        f"Run this once with a connection, or copy https://huggingface.co/{name} and use --set network=FOLDER"
    )


@cache
def weights_digest(name: str) -> str:
    hashes = []
    for path in sorted([*locate(name).glob("*config.json"), *locate(name).glob("*.safetensors")]):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


@cache
def _load(name: str) -> tuple[Any, Any, Any]:
    """The model on its device, and the mean and deviation of the inputs that it was trained on."""
    import torch
    import transformers

    folder = locate(name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    inputs = dict(IMAGENET)
    if (path := folder / "preprocessor_config.json").exists():
        inputs |= json.loads(path.read_text())
    elif trained := json.loads((folder / "config.json").read_text()).get("pretrained_cfg"):
        inputs = {"image_mean": trained["mean"], "image_std": trained["std"]}
        require_timm(name)
    try:
        model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
    except Exception as error:  # a foreign or damaged checkpoint fails in many ways
        raise InputError(f"cannot load network {name}: {str(error).strip().splitlines()[0]}") from error
    if model.main_input_name != "pixel_values":
        raise InputError(f"network {name} does not take images")
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # so that a GPU's features match a CPU's to float32 rounding
    mean, std = (torch.tensor(inputs[key], device=device).view(-1, 1, 1) for key in IMAGENET)
    return model.eval().float().to(device), mean, std


def require_timm(name: str) -> None:
    import importlib.util

    if importlib.util.find_spec("timm") is None:
        raise Unavailable(f"network {name} is in timm's format: run pip install timm")


@stored("network")
@dataclass(frozen=True)
class Network:
    name: str
    weights: str  # their digest
    side: int

    def features(self, data: Dataset) -> Array:
        """A row for each image, computed once for any one content. Each image is stretched to its own range."""
        images = data.samples[:, data.layout.pixels].astype(np.float32)
        keys = [digest("network", VERSION, self.weights, self.side, digest_arrays(image)) for image in images]
        found = {key: feature_cache.get(key) for key in keys}
        todo = list({key: i for i, key in enumerate(keys) if found[key] is None}.values())
        if todo:
            with track("network features", -(-len(todo) // BATCH)) as advance:
                for first in range(0, len(todo), BATCH):
                    batch = todo[first : first + BATCH]
                    for i, row in zip(batch, self._run(images[batch]), strict=True):
                        found[keys[i]] = feature_cache.put(keys[i], row)
                    advance()
        return np.array([found[key] for key in keys])

    def _run(self, images: Array) -> Array:
        if weights_digest(self.name) != self.weights:
            raise InputError(f"network {self.name} has other weights than when this model was fitted")
        import torch

        model, mean, std = _load(self.name)
        torch.set_num_threads(settings.allowed_cpus())
        images = images - np.minimum(images.min(axis=(1, 2), keepdims=True), 0)
        images /= np.maximum(images.max(axis=(1, 2), keepdims=True), 1e-30)
        with torch.inference_mode():
            batch = torch.from_numpy(images).to(mean.device)[:, None]
            batch = torch.nn.functional.interpolate(batch, (self.side, self.side), mode="bilinear", antialias=True)
            try:
                hidden = model(pixel_values=((batch - mean) / std).contiguous(memory_format=torch.channels_last))
            except (ValueError, RuntimeError) as error:
                raise InputError(f"network {self.name} fails at side={self.side}: {error}") from error
            hidden = hidden.last_hidden_state.relu()
            if hidden.ndim == 4:
                return np.asarray(hidden.mean(dim=(2, 3)).cpu().numpy())
            # A transformer: its class token, and the mean of its patch tokens.
            return np.asarray(torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1).cpu().numpy())

"""The rectified last activations of a pretrained network."""

import hashlib
import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import environment
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, Unavailable, require_extra
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.progress import log, track
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.features import cache as feature_cache

DEFAULT_NETWORK = "facebook/dinov2-small"
VERSION = 2
BATCH = 16
Normalisation = tuple[tuple[float, ...], tuple[float, ...]]  # each channel's mean and deviation, for values from 0 to 1
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENAI = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# For a network that does not state its own: the architectures whose makers' checkpoints all have the same.
USUAL = dict.fromkeys(("resnet", "regnet", "convnext", "convnextv2", "swin", "dinov2", "vit_mae"), IMAGENET)
USUAL |= dict.fromkeys(("clip", "clip_vision_model"), OPENAI)
PREPROCESSOR = "preprocessor_config.json"
# Weights that the last hidden state does not depend on.
UNUSED = re.compile(r"pooler|mask_token|num_batches_tracked")
FILES = ["config.json", PREPROCESSOR, "model*.safetensors", "model.safetensors.index.json"]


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
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import EntryNotFoundError, disable_progress_bars

    disable_progress_bars()
    try:
        config = try_to_load_from_cache(name, "config.json")
        asked = try_to_load_from_cache(name, PREPROCESSOR) is not None  # it is there, or is known not to exist
        if isinstance(config, str) and _complete(Path(config).parent) and (asked or environment.offline()):
            return Path(config).parent
        if not environment.offline():
            log.info("downloading %s from Hugging Face", name)
            folder = Path(snapshot_download(name, allow_patterns=FILES))
            with suppress(EntryNotFoundError):  # so that the cache learns if there is none
                hf_hub_download(name, PREPROCESSOR)
            return folder
        cause = "NMF_OFFLINE forbids downloading it"
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = f"it could not be downloaded ({type(error).__name__})"
    raise Unavailable(
        f"network {name} is no folder and is not cached, and {cause}.\n"
        f"Run this once with a connection, or copy https://huggingface.co/{name} and use --set network=FOLDER"
    )


@cache
def weights_digest(name: str, without: str = "") -> str:
    hashes = []
    for path in sorted([*locate(name).glob("*config.json"), *locate(name).glob("*.safetensors")]):
        with path.open("rb") as file:
            hashes += [hashlib.file_digest(file, "sha256").hexdigest()] if path.name != without else []
    return digest(hashes)


def _stated(folder: Path, preprocessor: bool = True) -> Normalisation | None:
    own = json.loads(path.read_text()) if preprocessor and (path := folder / PREPROCESSOR).exists() else {}
    timm = json.loads((folder / "config.json").read_text()).get("pretrained_cfg", {})
    both = own.get("image_mean", timm.get("mean")), own.get("image_std", timm.get("std"))
    if None in (both := both if own.get("do_normalize", True) else (0, 1)):
        return None
    mean, std = (tuple(np.broadcast_to(values, 3).astype(float).tolist()) for values in both)
    return mean, std


def normalisation(name: str) -> Normalisation:
    """Of the inputs that the network was trained on."""
    folder = locate(name)
    found = _stated(folder) or USUAL.get(json.loads((folder / "config.json").read_text()).get("model_type"))
    if not found:
        raise Unavailable(
            f"network {name} does not say how its inputs are normalised. Run this once with a connection, or put its "
            f"{PREPROCESSOR}, with image_mean and image_std, into {folder}"
        )
    return found


@cache
def _load(name: str) -> Any:
    """The part of the model that takes images, on its device."""
    import torch
    import transformers

    folder = locate(name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if "pretrained_cfg" in json.loads((folder / "config.json").read_text()):
        require_timm(name)
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # a foreign or damaged checkpoint fails in many ways
        raise InputError(f"cannot load network {name}: {str(error).strip().splitlines()[0]}") from error
    if missing := sorted(key for key in report["missing_keys"] if not UNUSED.search(key)):
        raise InputError(
            f"network {name} lacks {counted(len(missing), 'weight')}, such as {missing[0]}, which would be random"
        )
    if model.main_input_name != "pixel_values" and (model := getattr(model, "vision_model", None)) is None:
        raise InputError(f"network {name} does not take images")
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder hides patches at random, also outside training
        model.config.mask_ratio = 0.0
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # so that a GPU's features match a CPU's to float32 rounding
    return model.eval().float().to(device)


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
    inputs: Normalisation | None = None  # None in format 1, which took ImageNet's where none was stated
    cells: int = 1  # the most rows and columns of its map

    def __call__(self, images: Array) -> Array:
        """A map for each image, computed once for any one content. Each image is stretched to its own range."""
        images, own = images.astype(np.float32), (VERSION, self.weights, self.side, self.inputs, self.cells)
        keys = [digest("network", *own, digest_arrays(image)) for image in images]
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
        whole = weights_digest(self.name) == self.weights
        if not whole and weights_digest(self.name, without=PREPROCESSOR) != self.weights:  # that may have come since
            raise InputError(f"network {self.name} has other weights than when this model was fitted")
        import torch

        model, inputs = _load(self.name), self.inputs or _stated(locate(self.name), whole) or IMAGENET
        mean, std = (torch.tensor(own, device=next(model.parameters()).device).view(-1, 1, 1) for own in inputs)
        torch.set_num_threads(environment.allowed_cpus())
        images = images - np.minimum(images.min(axis=(1, 2), keepdims=True), 0)
        images /= np.maximum(images.max(axis=(1, 2), keepdims=True), 1e-30)
        with torch.inference_mode():
            batch = torch.from_numpy(images).to(mean.device)[:, None]
            batch = torch.nn.functional.interpolate(batch, (self.side, self.side), mode="bilinear", antialias=True)
            more = {}
            if hasattr(model.config, "mask_ratio"):  # without this it shuffles its patches
                patches = (self.side // model.config.patch_size) ** 2
                more["noise"] = torch.arange(patches, device=mean.device).expand(len(batch), -1)
            try:
                pixels = ((batch - mean) / std).contiguous(memory_format=torch.channels_last)
                hidden = model(pixel_values=pixels, **more)
            except (ValueError, RuntimeError) as error:
                raise InputError(f"network {self.name} fails at side={self.side}: {error}") from error
            return np.asarray(self._pooled(hidden.last_hidden_state.relu()).cpu().numpy())

    def _pooled(self, hidden: Any) -> Any:
        """A transformer's patches are its last tokens. Pooled to one cell, it also gives its first, the class token."""
        import torch

        if hidden.ndim == 3 and self.cells == 1:
            return torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1)[:, None, None]
        if hidden.ndim == 3:
            side = math.isqrt(hidden.shape[1])
            hidden = hidden[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        pooled = torch.nn.functional.adaptive_avg_pool2d(hidden.cpu(), min(self.cells, hidden.shape[2]))
        return pooled.permute(0, 2, 3, 1).contiguous()

"""Network features: the rectified last activations of a pretrained network."""

import hashlib
import importlib.util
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
VERSION = 2  # raise it when the features change, so that cached ones and stored results are not reused
BATCH_SIZE = 16  # the images that go through the network at once

CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
FILES_TO_DOWNLOAD = [CONFIG_FILE, PREPROCESSOR_FILE, "model*.safetensors", "model.safetensors.index.json"]
# A checkpoint may lack these weights, since the last hidden state does not depend on them.
UNUSED_WEIGHTS = re.compile(r"pooler|mask_token|num_batches_tracked")

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]  # each channel's mean and deviation, for values from 0 to 1
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENAI = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# For a network that states no normalisation: the architectures whose makers use the same one in all checkpoints.
USUAL_NORMALISATIONS = {
    "resnet": IMAGENET,
    "regnet": IMAGENET,
    "convnext": IMAGENET,
    "convnextv2": IMAGENET,
    "swin": IMAGENET,
    "dinov2": IMAGENET,
    "vit_mae": IMAGENET,
    "clip": OPENAI,
    "clip_vision_model": OPENAI,
}


@cache
def locate(name: str) -> Path:
    """Return the network's folder: the one named, or the copy of a Hugging Face model, downloaded if need be."""
    require_extra("deep", "transformers", "A pretrained network")
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name)
    if not _has_config_and_weights(folder):
        raise InputError(f"network {name} needs a config.json and safetensors weights; pickled ones are not read")
    return folder


def _has_config_and_weights(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() and any(folder.glob("*.safetensors"))


def _from_hub(name: str) -> Path:
    """Return the folder of a Hugging Face model in the hub's cache, and download what is not there yet."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import EntryNotFoundError, disable_progress_bars

    disable_progress_bars()
    try:
        config = try_to_load_from_cache(name, CONFIG_FILE)
        # The cache either has the preprocessor file, or knows that the model has none.
        is_preprocessor_known = try_to_load_from_cache(name, PREPROCESSOR_FILE) is not None
        if isinstance(config, str):
            folder = Path(config).parent
            if _has_config_and_weights(folder) and (is_preprocessor_known or environment.is_offline()):
                return folder
        if not environment.is_offline():
            log.info("downloading %s from Hugging Face", name)
            folder = Path(snapshot_download(name, allow_patterns=FILES_TO_DOWNLOAD))
            with suppress(EntryNotFoundError):  # so that the cache learns if there is none
                hf_hub_download(name, PREPROCESSOR_FILE)
            return folder
        cause = "NMF_OFFLINE forbids downloading it"
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = f"it could not be downloaded ({type(error).__name__})"
    raise Unavailable(
        f"network {name} is not a folder and is not cached, and {cause}.\n"
        f"Run this once with a connection, or copy https://huggingface.co/{name} and use --set network=FOLDER"
    )


@cache
def weights_digest(name: str, without: str = "") -> str:
    """Return a hash of the network's weights and configuration files, except for the file named `without`."""
    folder = locate(name)
    hashes = []
    for path in sorted([*folder.glob("*config.json"), *folder.glob("*.safetensors")]):
        if path.name != without:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def _read_config(folder: Path) -> Any:
    return json.loads((folder / CONFIG_FILE).read_text())


def _stated_normalisation(folder: Path, use_preprocessor: bool = True) -> Normalisation | None:
    """Return the normalisation that the preprocessor file states, or else timm's part of the configuration."""
    preprocessor = {}
    if use_preprocessor and (folder / PREPROCESSOR_FILE).exists():
        preprocessor = json.loads((folder / PREPROCESSOR_FILE).read_text())
    timm_config = _read_config(folder).get("pretrained_cfg", {})
    mean = preprocessor.get("image_mean", timm_config.get("mean"))
    std = preprocessor.get("image_std", timm_config.get("std"))
    if not preprocessor.get("do_normalize", True):
        mean = 0
        std = 1
    if mean is None or std is None:
        return None
    return _for_each_channel(mean), _for_each_channel(std)


def _for_each_channel(values: float | list[float]) -> tuple[float, ...]:
    return tuple(np.broadcast_to(values, 3).astype(float).tolist())


def input_normalisation(name: str) -> Normalisation:
    """Return how the inputs were normalised when the network was trained. Raise if that is not known."""
    folder = locate(name)
    stated = _stated_normalisation(folder)
    if stated:
        return stated
    architecture = _read_config(folder).get("model_type")
    if architecture not in USUAL_NORMALISATIONS:
        raise Unavailable(
            f"network {name} does not say how its inputs are normalised. Run this once with a connection, or put its "
            f"{PREPROCESSOR_FILE}, with image_mean and image_std, into {folder}"
        )
    return USUAL_NORMALISATIONS[architecture]


@cache
def _load(name: str) -> Any:
    """Return the part of the model that takes images, on the best device that there is."""
    import torch

    model = _read_checkpoint(name)
    if model.main_input_name != "pixel_values":
        model = getattr(model, "vision_model", None)
        if model is None:
            raise InputError(f"network {name} does not take images")
    if _is_masked_autoencoder(model):  # it would hide patches at random, also outside training
        model.config.mask_ratio = 0.0

    if torch.cuda.is_available():
        device = "cuda"
    elif torch.backends.mps.is_available():
        device = "mps"
    else:
        device = "cpu"
    torch.backends.cudnn.allow_tf32 = False  # so that a GPU's features match a CPU's to float32 rounding
    return model.eval().float().to(device)


def _read_checkpoint(name: str) -> Any:
    """Return the whole model. Raise if it can't be read, or if it lacks weights that the features depend on."""
    import transformers

    folder = locate(name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if "pretrained_cfg" in _read_config(folder) and importlib.util.find_spec("timm") is None:
        raise Unavailable(f"network {name} is in timm's format: run pip install timm")
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # a foreign or damaged checkpoint fails in many ways
        first_line = str(error).strip().splitlines()[0]
        raise InputError(f"cannot load network {name}: {first_line}") from error
    missing = sorted(key for key in report["missing_keys"] if not UNUSED_WEIGHTS.search(key))
    if missing:
        raise InputError(
            f"network {name} lacks {counted(len(missing), 'weight')}, such as {missing[0]}, which would be random"
        )
    return model


def _is_masked_autoencoder(model: Any) -> bool:
    return hasattr(model.config, "mask_ratio")


@stored("network")
@dataclass(frozen=True)
class Network:
    """Turns images into maps of a pretrained network's last activations."""

    name: str  # a Hugging Face model, or a folder
    weights: str  # the `weights_digest` at the time of the fit
    side: int  # the height and width at which the network sees an image
    inputs: Normalisation | None = None  # None in format 1, which took ImageNet's where the network stated none
    cells: int = 1  # a map has at most this many rows and columns

    def __call__(self, images: Array) -> Array:
        """Return the maps, as images × rows × columns × channels. Each is computed once, and then cached on disk."""
        images = images.astype(np.float32)
        settings = (VERSION, self.weights, self.side, self.inputs, self.cells)
        keys = [digest("network", *settings, digest_arrays(image)) for image in images]
        maps = {key: feature_cache.get(key) for key in keys}
        index_of_key = {key: i for i, key in enumerate(keys)}  # so that equal images are computed once
        uncached = [i for key, i in index_of_key.items() if maps[key] is None]
        if uncached:
            with track("network features", math.ceil(len(uncached) / BATCH_SIZE)) as advance:
                for first in range(0, len(uncached), BATCH_SIZE):
                    batch = uncached[first : first + BATCH_SIZE]
                    for i, image_map in zip(batch, self._run(images[batch]), strict=True):
                        feature_cache.put(keys[i], image_map)
                        maps[keys[i]] = image_map
                    advance()
        return np.array([maps[key] for key in keys])

    def _run(self, images: Array) -> Array:
        """Return the maps of one batch of images, without the cache."""
        normalisation = self._checked_normalisation()
        import torch

        model = _load(self.name)
        device = next(model.parameters()).device
        torch.set_num_threads(environment.allowed_cpus())
        with torch.inference_mode():
            mean, std = (torch.tensor(values, device=device).view(-1, 1, 1) for values in normalisation)
            batch = torch.from_numpy(_stretched(images)).to(device)[:, None]
            batch = torch.nn.functional.interpolate(batch, (self.side, self.side), mode="bilinear", antialias=True)
            extra_inputs = {}
            if _is_masked_autoencoder(model):  # it shuffles its patches by this noise, so rising values keep the order
                patches = (self.side // model.config.patch_size) ** 2
                extra_inputs["noise"] = torch.arange(patches, device=device).expand(len(batch), -1)
            try:
                pixels = ((batch - mean) / std).contiguous(memory_format=torch.channels_last)
                output = model(pixel_values=pixels, **extra_inputs)
            except (ValueError, RuntimeError) as error:
                raise InputError(f"network {self.name} fails at side={self.side}: {error}") from error
            maps = self._pooled(output.last_hidden_state.relu())
            return np.asarray(maps.cpu().numpy())

    def _checked_normalisation(self) -> Normalisation:
        """Return the normalisation that the fit used. Raise if the network's files have changed since.

        A preprocessor file that was downloaded after the fit is no change, and is ignored.
        """
        has_same_files = weights_digest(self.name) == self.weights
        if not has_same_files and weights_digest(self.name, without=PREPROCESSOR_FILE) != self.weights:
            raise InputError(
                f"network {self.name} has other weights than when this model was fitted; "
                "restore the network's earlier files, or fit the model again"
            )
        if self.inputs:
            return self.inputs
        return _stated_normalisation(locate(self.name), use_preprocessor=has_same_files) or IMAGENET

    def _pooled(self, hidden: Any) -> Any:
        """Return the activations as maps of at most `cells` rows and columns.

        A transformer gives a list of tokens, of which the last are its patches. Pooled to one cell, its map also holds
        the first token, which is the class token.
        """
        import torch

        is_transformer = hidden.ndim == 3
        if is_transformer and self.cells == 1:
            class_token = hidden[:, 0]
            mean_of_others = hidden[:, 1:].mean(dim=1)
            return torch.cat([class_token, mean_of_others], dim=1)[:, None, None]
        if is_transformer:
            side = math.isqrt(hidden.shape[1])
            patches = hidden[:, -side * side :]
            hidden = patches.transpose(1, 2).unflatten(2, (side, side))
        pooled = torch.nn.functional.adaptive_avg_pool2d(hidden.cpu(), min(self.cells, hidden.shape[2]))
        return pooled.permute(0, 2, 3, 1).contiguous()


def _stretched(images: Array) -> Array:
    """Return each image scaled to a peak of 1. An image with negative values is first shifted to start at 0."""
    images = images - np.minimum(images.min(axis=(1, 2), keepdims=True), 0)
    images /= np.maximum(images.max(axis=(1, 2), keepdims=True), 1e-30)
    return np.asarray(images)

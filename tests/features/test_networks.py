"""A network's features are those that its makers' code gives, or it is refused."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.features import network
from nmfcli.pipelines.maps import NETWORK
from tests.support import pictures

IMAGES = pictures(each=1, shape=(32, 32)).samples.reshape(-1, 32, 32).astype(np.float32)
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = TINY | {"image_size": 32, "patch_size": 8}


@pytest.fixture
def transformers(torch):
    import transformers

    return transformers


def features(folder):
    return NETWORK.make(network=str(folder), side=32, cells=1)._run(IMAGES.copy())[:, 0, 0]


def expected(torch, model, mean, std, **more):
    pixels = torch.from_numpy(IMAGES / IMAGES.max(axis=(1, 2), keepdims=True))[:, None]
    pixels = (pixels - torch.tensor(mean).view(-1, 1, 1)) / torch.tensor(std).view(-1, 1, 1)
    hidden = model.eval()(pixel_values=pixels.expand(-1, 3, -1, -1), **more).last_hidden_state.relu().detach()
    return torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1).numpy()


@pytest.mark.slow
def test_a_network_that_does_not_state_its_inputs_is_refused_but_an_old_model_goes_on(torch, transformers, tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="preprocessor_config"):
        features(tmp_path)
    old = network.Network(str(tmp_path), network.weights_digest(str(tmp_path)), 32)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": 0.5, "image_std": [0.5] * 3}))
    network.weights_digest.cache_clear()
    np.testing.assert_allclose(features(tmp_path), expected(torch, model.vit, [0.5], [0.5]), atol=1e-4)
    np.testing.assert_allclose(
        old._run(IMAGES.copy())[:, 0, 0], expected(torch, model.vit, *network.IMAGENET), atol=1e-4
    )
    with pytest.raises(InputError, match="other weights"):
        replace(old, weights="0")._run(IMAGES)


@pytest.mark.parametrize("cells", [2, 9])
def test_a_map_has_the_patches_in_their_places(torch, transformers, tmp_path, cells):
    model = transformers.Dinov2WithRegistersModel(transformers.Dinov2WithRegistersConfig(**VISION)).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": 0, "image_std": 1}))
    pixels = torch.from_numpy(IMAGES / IMAGES.max(axis=(1, 2), keepdims=True))[:, None].expand(-1, 3, -1, -1)
    patches, side = model(pixel_values=pixels).last_hidden_state.relu().detach().numpy()[:, 5:], min(cells, 4)
    wanted = patches.reshape(-1, side, 4 // side, side, 4 // side, 16).mean(axis=(2, 4))
    np.testing.assert_allclose(NETWORK.make(network=str(tmp_path), side=32, cells=cells)(IMAGES), wanted, atol=1e-4)


def test_a_cached_model_gets_its_missing_preprocessor(torch, tmp_path, monkeypatch):
    import huggingface_hub

    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).touch()
    asked = []
    monkeypatch.setenv("NMF_OFFLINE", "0")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, file: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: asked.append(name) or tmp_path)
    monkeypatch.setattr(
        huggingface_hub,
        "try_to_load_from_cache",
        lambda _, file: str(tmp_path / file) if (tmp_path / file).exists() else None,
    )
    network._from_hub("a/b")
    (tmp_path / "preprocessor_config.json").touch()
    assert network._from_hub("a/b") == tmp_path and asked == ["a/b"]


def test_weights_that_would_be_random_are_refused(transformers, tmp_path):
    from safetensors.torch import load_file, save_file

    transformers.Dinov2Model(transformers.Dinov2Config(**VISION)).save_pretrained(tmp_path)
    weights = load_file(path := tmp_path / "model.safetensors")
    save_file({f"module.{name}": value.clone() for name, value in weights.items()}, path, {"format": "pt"})
    with pytest.raises(InputError, match="would be random"):
        features(tmp_path)


def test_a_masked_autoencoder_sees_every_patch(torch, transformers, tmp_path):
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION))
    model.save_pretrained(tmp_path)
    model.config.mask_ratio = 0.0
    assert np.array_equal(features(tmp_path), features(tmp_path))
    np.testing.assert_allclose(features(tmp_path), expected(torch, model, *network.IMAGENET), atol=1e-4)


@pytest.mark.parametrize("whole", [False, True])
def test_clips_vision_tower(torch, transformers, tmp_path, whole):
    config = transformers.CLIPConfig(text_config=TINY | {"vocab_size": 10}, vision_config=VISION)
    model = transformers.CLIPModel(config) if whole else transformers.CLIPVisionModel(config.vision_config)
    model.save_pretrained(tmp_path)
    means = transformers.image_utils.OPENAI_CLIP_MEAN, transformers.image_utils.OPENAI_CLIP_STD
    np.testing.assert_allclose(
        features(tmp_path), expected(torch, model.vision_model if whole else model, *means), atol=1e-4
    )

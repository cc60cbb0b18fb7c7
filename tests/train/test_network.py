"""The network's layers, heads, losses and box encoding, against their published definitions."""

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import Conv2dSame

from blender_scenes.errors import UserError
from train import boxes
from train.losses import compute_focal_loss
from train.model_config import ModelConfig
from train.models.backbone import Backbone
from train.models.batch_norm_folding import fold_batch_norms
from train.models.bifpn import FeatureFusion
from train.models.layers import DomainNorm
from train.models.ship_network import SCALING_CONFIGS, ShipNetwork
from train.models.static_padding import copy_with_static_padding
from train.recipe import list_recipe_names, load_recipe

from .synthetic_data import CLASS_NAMES, build_tiny_model_config


def sample_normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_domain_norm_matches_definition():
    features = sample_normal(2, 5, 4, 6) * sample_normal(2, 5, 1, 1, seed=1).exp() + 3
    norm = DomainNorm(5)
    norm.weight.data = sample_normal(5, 1, 1, seed=2)
    norm.bias.data = sample_normal(5, 1, 1, seed=3)
    values = features.numpy()
    standardized = (values - values.mean((2, 3), keepdims=True)) / values.std((2, 3), keepdims=True)
    normalized = standardized / np.linalg.norm(standardized, axis=1, keepdims=True)
    expected = normalized * norm.weight.data.numpy() + norm.bias.data.numpy()
    assert norm(features).detach().numpy() == pytest.approx(expected, abs=2e-3)


@given(st.lists(st.floats(-2, 2, width=32), min_size=2, max_size=3))
def test_feature_fusion_matches_definition(weights):
    inputs = [sample_normal(1, 2, 3, 3, seed=seed) for seed in range(len(weights))]
    fusion = FeatureFusion(len(weights), weighted=True)
    fusion.weights.data = torch.tensor(weights)
    clamped_weights = [max(weight, 0) for weight in weights]
    weighted_sum = sum(weight * features for weight, features in zip(clamped_weights, inputs, strict=True))
    assert torch.allclose(fusion(inputs), weighted_sum / (sum(clamped_weights) + 1e-4), atol=1e-5)
    unweighted_fusion = FeatureFusion(len(weights), weighted=False)
    assert torch.allclose(unweighted_fusion(inputs), torch.stack(inputs).sum(0), atol=1e-6)


@given(st.floats(1e-6, 1), st.floats(0, 5), st.floats(0, 1))
def test_compute_focal_loss_matches_definition(probability, gamma, alpha):
    log_probability = torch.tensor(np.log(probability), requires_grad=True)
    loss = compute_focal_loss(log_probability, gamma, alpha)
    assert loss.item() == pytest.approx(-alpha * (1 - probability) ** gamma * np.log(probability), abs=1e-9)
    assert torch.autograd.grad(loss, log_probability)[0].isfinite()


def test_fold_batch_norms_preserves_outputs_and_removes_norms():
    torch.manual_seed(0)
    network = timm.create_model("efficientnet_b0", features_only=True, bn_momentum=1.0).double()
    images = sample_normal(4, 3, 64, 64).double()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, std=0.2)
    with torch.no_grad():
        network(images)
        expected_outputs = network.eval()(images)
        fold_batch_norms(network)
        actual_outputs = network.train()(images)
    for expected, actual in zip(expected_outputs, actual_outputs, strict=True):
        assert torch.allclose(expected, actual, atol=1e-6)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())


def test_copy_with_static_padding_preserves_outputs():
    backbone = Backbone("tf_efficientnet_lite0", pretrained=True, download=False).eval()
    static_backbone = copy_with_static_padding(backbone)
    for module in static_backbone.modules():
        if isinstance(module, Conv2dSame):
            module.forward = None  # The copy must not use the size-dependent padding.
    images = (127 + 40 * sample_normal(1, 96, 160, 3)).to(torch.uint8)
    for actual, expected in zip(static_backbone(images), backbone(images), strict=True):
        assert torch.equal(actual, expected)


@pytest.mark.parametrize("height, width", [(64, 96), (160, 224)])
def test_ship_network_outputs_match_anchors_at_odd_level_sizes(height, width):
    outputs = ShipNetwork(build_tiny_model_config())(torch.zeros(2, height, width, 3, dtype=torch.uint8))
    assert outputs["anchor_offsets"].shape == (2, len(boxes.anchors(height, width)), 4)
    assert outputs["surfaces"].shape == (2, 4, height // 4, width // 4)


def test_semantic_head_per_class_equals_one_softmax_over_all_classes():
    network = ShipNetwork(build_tiny_model_config(segmenter="per_class"))
    outputs = network(torch.zeros(2, 64, 64, 3, dtype=torch.uint8))
    probabilities = torch.cat([outputs["surfaces"][:, :3], outputs["pixel_types"]], 1).softmax(1)
    assert torch.allclose(outputs["surfaces"].softmax(1)[:, 3], probabilities[:, 3:].sum(1), atol=1e-6)


def test_scaling_configs_match_efficientdet():
    assert [config.backbone.split("efficientnet_b")[1][0] for config in SCALING_CONFIGS] == list("01234566")
    assert all(timm.get_pretrained_cfg(config.backbone).hf_hub_id for config in SCALING_CONFIGS)
    with torch.device("meta"):
        network = ShipNetwork(build_tiny_model_config(scale=7))
    assert len(network.pyramid.layers) == 8
    assert len(network.detector.box_tower.convs) == 5
    assert network.detector.ships.in_features == 384
    assert all(module.weights is None for module in network.modules() if isinstance(module, FeatureFusion))


def test_load_recipe_sets_norm_and_heads_of_named_recipes():
    networks = {name: load_recipe(name).network for name in list_recipe_names()}
    assert {
        name: (network.norm, network.segmenter, network.detector) for name, network in networks.items()
    } == {
        "quick": ("batch", "ship_and_type", False),
        "method-1": ("batch", "per_class", False),
        "method-2": ("domain", "per_class", False),
        "method-3": ("domain", "per_class", False),
        "group-norm-detector": ("group", "off", True),
    }
    model_config = ModelConfig.from_recipe(load_recipe("method-2"), CLASS_NAMES)
    assert model_config.semantic_channel_names == ["not ship", "ship"]


def test_ship_network_reports_failed_weight_download(monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", raise_connection_error)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    with pytest.raises(UserError, match=r"efficientnet_lite0.*no route.*pretrained = false"):
        ShipNetwork(ModelConfig.from_recipe(load_recipe(), CLASS_NAMES), download=True)


@given(st.tuples(st.floats(0, 200), st.floats(0, 100), st.floats(1, 300), st.floats(1, 150)))
def test_decode_offsets_inverts_encode_offsets(bbox_xywh):
    box_xyxy = boxes.convert_xywh_to_xyxy(bbox_xywh)
    anchors = boxes.anchors(128, 256)[::97].astype(float)
    assert np.allclose(boxes.decode_offsets(boxes.encode_offsets(box_xyxy, anchors), anchors), box_xyxy)

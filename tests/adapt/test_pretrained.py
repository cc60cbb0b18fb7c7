import logging
import socket

import pytest
import torch

from adapt.pretrained import load_pretrained_network
from blender_scenes.errors import UserError


def test_load_pretrained_network_uses_cached_weights_without_network_access(monkeypatch):
    first = load_pretrained_network("efficientnet_b0.ra_in1k")
    attempts = []

    def reject_connection(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket.socket, "send", reject_connection)
    monkeypatch.setattr(socket, "getaddrinfo", reject_connection)
    monkeypatch.setattr("timm.models._hub.hf_hub_download", reject_connection)
    second = load_pretrained_network("efficientnet_b0.ra_in1k")
    assert not attempts
    assert torch.equal(first.conv_stem.weight, second.conv_stem.weight)


def test_load_pretrained_network_suppresses_library_warnings_only_during_the_call(caplog):
    logger_names = ("timm", "huggingface_hub")
    for name in logger_names:
        caplog.set_level(logging.INFO, name)
    load_pretrained_network("efficientnet_b0.ra_in1k", features_only=True)
    assert not caplog.records
    with pytest.raises(UserError):
        load_pretrained_network("efficientnet_b0.ra_in1k", unknown_option=True)
    assert [logging.getLogger(name).level for name in logger_names] == [logging.INFO, logging.INFO]

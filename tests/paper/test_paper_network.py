import numpy as np
import pytest
import torch
from scipy.signal import correlate2d
from torch import nn

from spikesight.decoders.network.network import (
    Architecture,
    DoublingConv,
    FoldedConv,
    GpuFoldedConv,
    HalvingConv,
    Network,
)
from spikesight.decoders.network.settings import NetworkSettings
from spikesight.util.errors import InputError
from spikesight.util.validation import validated


def published(cells):
    with torch.device("meta"):
        return Network(Architecture.of(NetworkSettings(), cells, (256, 256)))


@pytest.mark.parametrize(("cells", "millions", "digits"), [(2015, 235.1, 1), (800, 215, 0)])
def test_parameter_count_is_the_published_one(cells, millions, digits):
    count = sum(p.numel() for p in published(cells).parameters())
    assert round(count / 1e6, digits) == millions


def test_layers_are_the_published_ones():
    network = published(800)
    layers = list(network.modules())
    assert [tuple(x.weight.shape) for x in layers if isinstance(x, nn.Linear | nn.Conv2d)] == [
        *[(16384, 800), (8192, 16384), (4096, 8192)],
        *[(256, 1, 7, 7), (512, 256, 5, 5), (1024, 512, 3, 3), (1024, 1024, 3, 3)],
        *[(1024, 1024, 3, 3), (512, 1024, 3, 3), (256, 512, 3, 3), (256, 256, 3, 3)],
        *[(128, 256, 5, 5), (1, 128, 7, 7)],
    ]
    assert [x.p for x in layers if isinstance(x, nn.Dropout)] == [0.5] * 2 + [0.25] * 8
    norms = [x for x in layers if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]
    assert [(x.eps, x.momentum) for x in norms] == [(1e-3, 0.01)] * 12


@pytest.mark.parametrize(("width", "rate"), [(2, 0.5), (1 / 4, 0.2), (1 / 9, 0.1)])
def test_narrow_networks_drop_fewer_units(width, rate):
    shape = Architecture.of(NetworkSettings(width=width), 1, (64, 64))
    assert shape.dropout(0.5).p == pytest.approx(rate)


@pytest.mark.parametrize("doubling", [FoldedConv, GpuFoldedConv])
@pytest.mark.parametrize(
    ("kernels", "frame"), [((5, 7), (64, 64)), ((9, 1, 3), (40, 100)), ((1,), (64, 64))]
)
def test_folded_equals_literal_in_outputs_and_gradients(doubling, kernels, frame):
    shape = Architecture.of(NetworkSettings(width=1 / 64, last_kernels=kernels), 7, frame)
    torch.manual_seed(0)
    literal, folded = Network(shape, DoublingConv).double(), Network(shape, doubling).double()
    for parameter in literal.parameters():
        nn.init.normal_(parameter, std=0.3)
    folded.load_state_dict(literal.state_dict())
    responses, frames = torch.rand(5, 7).double(), torch.rand(5, *frame).double()
    # Batch statistics cancel the biases, so only evaluation mode checks those.
    for training in (True, False):
        results = []
        for network in (literal, folded):
            torch.manual_seed(1)  # the same dropout
            image = network.train(training)(responses)
            loss = (image - frames).square().mean()
            results.append((image, *torch.autograd.grad(loss, list(network.parameters()))))
        assert results[0][1].abs().max() > 0
        torch.testing.assert_close(results[1], results[0], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kernel", [3, 5, 7])
def test_halving_pads_as_keras_does(kernel):
    """Keras' "same" with stride 2 keeps the odd pixels of an image of even size."""
    torch.manual_seed(0)
    layer, image = HalvingConv(1, 1, kernel).double(), torch.rand(1, 1, 8, 12).double()
    with torch.no_grad():
        expected = correlate2d(image[0, 0].numpy(), layer.weight[0, 0].numpy(), "same")
        np.testing.assert_allclose((layer(image) - layer.bias)[0, 0], expected[1::2, 1::2])


@pytest.mark.parametrize(
    ("output_size", "frame", "output"),
    [
        (None, (256, 256), (256, 256)),
        (None, (128, 256), (128, 256)),
        (None, (65, 3), (128, 64)),
        (256, (304, 608), (128, 256)),
        (64, (200, 256), (64, 64)),
    ],
)
def test_output_follows_the_frames(output_size, frame, output):
    shape = Architecture.of(NetworkSettings(width=1 / 256, output_size=output_size), 3, frame)
    assert shape.output == output
    assert Network(shape)(torch.ones(2, 3)).shape == (2, *frame)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("width", 0),
        ("width", float("nan")),
        ("output_size", 100),
        ("output_size", 0),
        ("last_kernels", (4, 7)),
        ("last_kernels", (-1,)),
        ("last_kernels", ()),
        ("last_kernels", (3,) * 7),
        ("epochs", 0),
        ("batch_size", 1),
        ("learning_rate", 0),
        ("learning_rate", float("inf")),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(InputError, match=f"`{name}` is"):
        validated(NetworkSettings, {name: value})

"""Whole networks, at three shapes from one compilation, by both routes."""

import pytest
import torch
from torch.export import Dim, _patches
from zoo import networks
from zoo.architectures import ARCHITECTURES
from zoo.catalogue import MODELS

import relaxc

NAMES = [*ARCHITECTURES, *MODELS]
# The zoo's own shapes have extents of 0 and 1, for each of which Dynamo traces again.
ZOO_SHAPES = [
    {"batch": 2, "sequence": 19, "past": 7, "source": 23, "height": 96, "width": 128, "samples": 9001},
    {"batch": 5, "sequence": 37, "past": 40, "source": 12, "height": 160, "width": 224, "samples": 4000},
    {"batch": 4, "sequence": 11, "past": 9, "source": 50, "height": 128, "width": 192, "samples": 7321},
]
# On random tokens, eager in float32 is itself further from the exact result than the tolerance. So they run in float64.
ILL_CONDITIONED = {"smollm2"}


def loaded(name):
    if name in ARCHITECTURES:
        return ARCHITECTURES[name].model, ARCHITECTURES[name].load(), ARCHITECTURES[name].model.shapes
    try:
        network = networks.load(MODELS[name])[0]
        return MODELS[name], network.double() if name in ILL_CONDITIONED else network, ZOO_SHAPES
    except OSError:
        pytest.skip(f"{MODELS[name].repository} cannot be downloaded")


def inputs_for(model, dims):
    feed = model.feed(**dims)
    for name, mask in feed.items():
        if name.endswith("attention_mask") and len(mask) > 1:
            mask[1, mask.shape[1] // 2 :] = 0
    inputs = map(torch.tensor, feed.values())
    return tuple(x.double() if x.is_floating_point() and model.name in ILL_CONDITIONED else x for x in inputs)


def assert_matches(ours, expected):
    leaves = torch.utils._pytree.tree_leaves
    for actual, wanted in zip(leaves(ours), leaves(expected), strict=True):
        assert wanted.std() > 0
        torch.testing.assert_close(torch.from_dlpack(actual), wanted, rtol=1e-3, atol=1e-4 * wanted.abs().max().item())


@pytest.mark.sampled
@pytest.mark.parametrize("name", NAMES)
@torch.no_grad()
def test_the_back_end(name):
    model, network, (first, *others) = loaded(name)
    fast = torch.compile(network, backend="relaxc", dynamic=True, fullgraph=True, options={"fallback": False})
    inputs = inputs_for(model, first)
    # Eager goes first, since some networks take a lock on their first call, which Dynamo cannot trace.
    expected = network(*inputs)
    assert_matches(fast(*inputs), expected)
    for dims in others:
        inputs = inputs_for(model, dims)
        with torch.compiler.set_stance("fail_on_recompile"):
            results = fast(*inputs)
        assert_matches(results, network(*inputs))


@pytest.mark.sampled
@pytest.mark.parametrize("name", NAMES)
@torch.no_grad()
def test_an_exported_program(name):
    model, network, shapes = loaded(name)
    example, symbolic = inputs_for(model, shapes[0]), torch.export.ShapesCollection()
    for spec, tensor in zip(model.inputs, example, strict=True):
        symbolic[tensor] = {axis: Dim.DYNAMIC for axis, extent in enumerate(spec.shape) if isinstance(extent, str)}
    with _patches.register_lstm_while_loop_decomposition(), _patches.register_gru_while_loop_decomposition():
        program = torch.export.export(network, example, dynamic_shapes=symbolic)
    compiled = relaxc.compile(program)
    for dims in [*shapes, {**shapes[0], "batch": 1}]:
        inputs = inputs_for(model, dims)
        assert_matches(compiled(*inputs), network(*inputs))

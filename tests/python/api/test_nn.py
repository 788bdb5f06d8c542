"""`relax.frontend.nn`."""

import dataclasses
import runpy

import numpy as np
import pytest
from support import ROOT, assert_close, raises, random, run_passes

import relaxc
from relaxc.relax.frontend import nn
from relaxc.relax.transform import LiftTransformParams

SPEC = {"forward": {"x": nn.spec.Tensor(("n", 8), "float32")}}


class Network(nn.Module):
    def __init__(self):
        self.layers = nn.ModuleList([nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 4, bias=False)])

    def forward(self, x):
        return nn.softmax(self.layers(x) * 2)


def weights_of(model):
    return {name: random(*map(int, each.shape), seed=len(name)) for name, each in model.named_parameters()}


def expected(x, w1, b1, w2):
    scores = np.exp(2 * np.maximum(x @ w1.T + b1, 0) @ w2.T)
    return scores / scores.sum(1, keepdims=True)


@pytest.mark.parametrize("is_subroutine", [False, True])
def test_an_exported_function_takes_inputs_and_then_weights(is_subroutine):
    model = Network()
    model.layers[0].define_subroutine = is_subroutine
    module, parameters = model.export_tvm(SPEC)
    assert [name for name, _ in parameters] == ["layers.0.weight", "layers.0.bias", "layers.2.weight"]
    assert module["forward"].attrs["num_input"] == 1
    assert ("linear" in module) == is_subroutine
    weights = weights_of(model).values()
    assert_close(relaxc.compile(module)["forward"](random(5, 8), *weights), expected(random(5, 8), *weights))


def test_weights_that_are_arguments_can_be_packed_once():
    model = Network()
    weights = tuple(weights_of(model).values())
    executable = relaxc.compile(LiftTransformParams(pack=True)(model.export_tvm(SPEC)[0]))
    packed = executable["forward_transform_params"](weights)
    assert not any(each.shape == (32, 8) or each.shape == (8, 32) for each in packed)
    for n in (1, 40):
        assert_close(executable["forward"](random(n, 8), *packed), expected(random(n, 8), *weights))


def test_jit_and_state_dicts():
    model = Network()
    with raises("invalid-argument", "no data: layers.0.weight"):
        model.jit(SPEC, out_format="numpy")
    with raises("invalid-argument", "layers.0.bias"):
        model.load_state_dict(weights_of(model) | {"layers.0.bias": random(3)})
    assert model.load_state_dict({"other": random(1)}, strict=False)[1] == ["other"]
    model.load_state_dict(weights := weights_of(model))
    result = model.jit(SPEC, out_format="numpy")["forward"](random(3, 8))
    np.testing.assert_allclose(result, expected(random(3, 8), *weights.values()), 1e-5, 1e-6)


def test_parts_by_name():
    model = nn.ModuleDict({"a": nn.Linear(2, 2, bias=False), "b": nn.ParameterList([nn.Parameter((2,))])})
    assert list(nn.Mutator().visit("", model).state_dict()) == ["a.weight", "b.0"]


def test_a_mutator_and_a_dtype():
    class Swap(nn.Mutator):
        def visit_module(self, name, node):
            return nn.SiLU() if isinstance(node, nn.ReLU) else self.visit(name, node)

    model = Swap().visit("", Network())
    model.to("float16")
    text = model.export_tvm({"forward": {"x": nn.spec.Tensor((1, 8), "float16")}})[0].script()
    assert "R.nn.silu" in text
    assert "float32" not in text


class Sums(nn.Module):
    def __init__(self):
        self.cache = nn.KVCache(2, [3])

    def forward(self, x, length):
        self.cache.append(x)
        return nn.sum(self.cache.view(length), 0)


SUMS = {"forward": {"x": nn.spec.Tensor(("n", 3), "float32"), "length": int}}


def test_a_cache_is_written_in_place():
    executable = relaxc.compile(Sums().export_tvm(SUMS)[0])
    cache, count = executable["_initialize_effect"]()
    total, (_, count) = executable["forward"](random(2, 3), (2,), cache, count)
    assert_close(total, random(2, 3).sum(0))
    assert_close(cache, random(2, 3))
    with pytest.raises(IndexError):
        executable["forward"](random(1, 3), (3,), cache, count)


def test_jit_makes_room_in_a_cache():
    model, rows = Sums().jit(SUMS, out_format="numpy"), random(20, 3)
    for start, end in [(0, 1), (1, 9), (9, 10), (10, 20)]:
        np.testing.assert_allclose(model["forward"](rows[start:end], end), rows[:end].sum(0), 1e-5, 1e-6)
    model.reset()
    np.testing.assert_allclose(model["forward"](rows[3:4], 1), rows[3])
    model.reset()
    with pytest.raises(ValueError, match="must have extent 2"):
        model["forward"](rows[:1], 2)


def test_attention_reads_a_cache_where_it_lies():
    class Attends(nn.Module):
        def __init__(self):
            self.cache = nn.KVCache(8, [2, 16])

        def forward(self, x, length):
            self.cache.append(nn.squeeze(x, 0))
            keys, values = nn.unsqueeze(self.cache.view(length), 0), self.cache.view(length).reshape(1, length, 2, 16)
            return nn.scaled_dot_product_attention(x, keys, values)

    module, _ = Attends().export_tvm({"forward": {"x": nn.spec.Tensor((1, 1, 2, 16), "float32"), "length": int}})
    fused = run_passes(
        module, ["SimplifyDataMovement", "LegalizeOps", "RewriteDataflowReshape", "AnnotateTIROpPattern"]
    )
    fused = run_passes(fused, ["FuseForLocality", "FuseTIR", "DeadCodeElimination"])
    assert [
        each.name_hint
        for each in fused.get_global_vars()
        if "strided_slice" in each.name_hint and "attention" not in each.name_hint
    ] == []


def test_printing(capsys):
    class Noisy(nn.Module):
        def forward(self, x):
            nn.print_(x + 1)
            return x

    with raises("misplaced", "debug=True"):
        Noisy().export_tvm(SPEC)
    Noisy().jit(SPEC, out_format="numpy", debug=True)["forward"](np.full((1, 8), 6, "float32"))
    assert "[[7. 7." in capsys.readouterr().out


def test_a_spec_must_fit_its_method():
    with raises("invalid-argument", "no parameter `y`"):
        Network().export_tvm({"forward": {"y": int}})
    with raises("invalid-argument", "no method `run`"):
        Network().export_tvm({"run": {}})


def test_the_llama_of_the_examples_agrees_with_a_reference(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "python" / "llm")
    import reference_decoder

    example = runpy.run_path(ROOT / "examples" / "llama.py")
    config = example["Config"]()
    model = example["Llama"](config)
    model.load_state_dict(weights := example["seeded_weights"](model))
    step, tokens = model.compiled()["forward"], np.random.default_rng(0).integers(256, size=270)
    logits = reference_decoder.logits_after_each(
        dataclasses.asdict(config) | {"model_type": "llama", "tie_word_embeddings": False}, weights, tokens
    )
    for start, end in [(0, 250), (250, 251), (251, 270)]:
        np.testing.assert_allclose(step(tokens[None, start:end], end).ravel(), logits[end - 1], 1e-3, 1e-3)

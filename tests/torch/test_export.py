"""Exported programs, against eager PyTorch."""

import collections
import copy
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.utils._pytree as pytree
from torch import nn
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim, export
from torch.testing import assert_close

import relaxc
from relaxc import relax
from relaxc.relax.frontend.torch import from_exported_program, from_fx, relax_dynamo

ANY = {0: Dim.DYNAMIC}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def tensors(results):
    return tuple(map(tensors, results)) if isinstance(results, tuple) else torch.from_dlpack(results)


def check(model, calls, dynamic_shapes=None, **tolerances):
    """Exports at the first of `calls`, and compares at all of them."""
    model = model if isinstance(model, nn.Module) else Function(model)
    with torch.no_grad():
        ours = relaxc.compile(export(model, calls[0], dynamic_shapes=dynamic_shapes))
        for args in calls:
            assert_close(tensors(ours(*args)), model(*args), **tolerances)
    return ours


def network():
    return nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 8)).eval()


def python(*args):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True)


def test_symbolic_sizes_may_be_0_or_1():
    check(network(), [(torch.randn(n, 16),) for n in (3, 0, 1, 200)], [ANY])


def test_ranges_and_relations_are_checked():
    n = Dim("n", min=4, max=10)
    calls = [(torch.randn(size), torch.randn(2 * size)) for size in (5, 4, 10)]
    ours = check(lambda x, y: x + y[::2], calls, [{0: n}, {0: 2 * n}])
    for size, message in [(3, "axis 0 of `x` is 3, .* at least 4"), (11, "is 11, .* at most 10")]:
        with pytest.raises(relaxc.Error, match=message):
            ours(torch.ones(size), torch.ones(2 * size))
    with pytest.raises(relaxc.Error, match="`y`"):
        ours(torch.ones(5), torch.ones(11))


def test_a_branch_that_the_trace_took_is_checked():
    program = export(Function(lambda x: x + 1 if x.shape[0] % 3 else x - 1), (torch.ones(4),), dynamic_shapes=[ANY])
    ours = relaxc.compile(program)
    assert ours(torch.ones(5)).numpy().tolist() == [2] * 5
    with pytest.raises(relaxc.Error, match="%"):
        ours(torch.ones(6))


def test_nested_inputs_and_outputs():
    def function(pair, named, *, scale):
        return {"sum": pair[0] + pair[1], "rest": (named["a"] * scale, None, [named["b"][0]])}

    a, b = torch.randn(3), torch.randn(3)
    args = ((a, b), {"a": a * 2, "b": [b * 2]})
    ours = relaxc.compile(export(Function(function), args, {"scale": torch.tensor(3.0)}))
    expected = (a + b, (a * 6, (b * 2,)))
    assert_close(tensors(ours(*args, scale=torch.tensor(3.0))), expected)
    assert_close(tensors(ours(a, b, named={"b": [b * 2], "a": a * 2}, scale=torch.tensor(3.0))), expected)


def test_an_integer_may_be_symbolic():
    check(lambda x, n: x[:n].repeat(n), [(torch.randn(9), 3), (torch.randn(12), 7)], [ANY, Dim.DYNAMIC])


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float64])
def test_types_are_promoted_as_in_pytorch(dtype):
    def function(x, y, scalar):
        return x + y, x * 2, x * 2.5, x / y, x + scalar, x > 0.5, x.sum(), torch.where(y > 1, x, 0.25), x.exp()

    check(function, [(torch.arange(4).to(dtype), torch.tensor([1, 2, 3, 4], dtype=torch.int16), torch.tensor(0.5))])


def test_sizes_may_depend_on_data():
    def function(x):
        count = (x > 1).sum().item()
        torch._check(count <= x.shape[0])
        return x[x > 0] * 2, x.nonzero(), x[:count], torch.ones(count)

    check(function, [(torch.randn(30),), (torch.zeros(5),), (torch.full((3,), 2.0),)], [ANY])


def test_cond():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 2, [x])
        return torch.cond(x.shape[0] > 4, lambda y: y + 1, lambda y: y - x, [y])

    check(function, [(torch.full((n,), value),) for n in (3, 9) for value in (1.0, -1.0)], [ANY])


def test_while_loop():
    def function(x):
        return tuple(while_loop(lambda i, x: x.sum() < 100, lambda i, x: (i + 1, x * 2), (torch.tensor(0), x)))

    check(function, [(torch.ones(3),), (torch.ones(20),), (torch.ones(200),)], [ANY])


def test_scan():
    def function(xs, weight):
        def step(state, x):
            state = (state @ weight + x).tanh()
            return state, state * 2

        return scan(step, torch.zeros(4), xs)

    check(function, [(torch.randn(n, 4), torch.randn(4, 4)) for n in (5, 1, 12)], [ANY, None])


def test_a_recurrent_layer_takes_any_length():
    """In a process of its own, since PyTorch traces these differently once relaxc has been used."""
    code = """if True:
        import torch, relaxc
        from torch.export._patches import register_lstm_while_loop_decomposition
        model = torch.nn.LSTM(6, 8, 2, bidirectional=True).requires_grad_(False)
        with register_lstm_while_loop_decomposition():
            program = torch.export.export(model, (torch.randn(5, 3, 6),), dynamic_shapes=[{0: torch.export.Dim("n")}])
        ours = relaxc.compile(program)
        for x in (torch.randn(1, 3, 6), torch.randn(17, 3, 6)):
            torch.testing.assert_close(torch.from_dlpack(ours(x)[0]), model(x)[0])
    """
    done = python("-c", code)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("key_heads", [1, 2, 4])
def test_attention(is_causal, key_heads):
    def function(q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=True)

    calls = [(torch.randn(2, 4, n, 8), *torch.randn(2, 2, key_heads, m, 8)) for n, m in [(5, 7), (1, 9), (40, 33)]]
    check(function, [tuple(map(torch.clone, call)) for call in calls], [{2: Dim.DYNAMIC}] * 3)


def test_a_query_that_sees_no_key_gives_zeros_and_no_other_nan_is_hidden():
    mask = torch.rand(6, 6) < 0.5
    mask[2] = False
    args = (*map(torch.clone, torch.randn(3, 1, 2, 6, 8)), mask)
    args[0][0, 1, 4] = torch.nan
    check(lambda q, k, v, mask: nn.functional.scaled_dot_product_attention(q, k, v, mask), [args], equal_nan=True)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(16, 4))

    def forward(self, x, positions):
        before = self.rows[0].clone()
        self.rows[positions] = x
        x.mul_(2)
        return self.rows.sum(0) + before


def test_updated_inputs_and_buffers_are_state():
    model, rows = Cache(), torch.zeros(16, 4)
    ours = relaxc.compile(export(Cache(), (torch.ones(3, 4), torch.arange(3)), dynamic_shapes=[ANY, ANY]))
    for positions in map(torch.tensor, ([0, 1], [5, 0, 9])):
        x = torch.randn(len(positions), 4)
        given = x.clone()
        assert_close(tensors(ours(given, positions, rows)[0]), model(x, positions))
        assert_close((given, rows), (x, model.rows))


def test_tied_weights_are_stored_once(tmp_path):
    model = nn.Sequential(nn.Embedding(2000, 64), nn.Linear(64, 2000, bias=False))
    model[1].weight = model[0].weight
    check(model, [(torch.tensor([3, 1999]),)], atol=1e-4, rtol=1e-4).save(tmp_path / "tied.rlx")
    assert (tmp_path / "tied.rlx").stat().st_size < 1.3 * model[0].weight.nbytes


def test_what_is_compiled_keeps_its_weights():
    model, x = nn.Sequential(nn.Embedding(10, 16), network()), torch.tensor([1, 2])
    expected, ours = copy.deepcopy(model)(x).detach(), check(model, [(x,)])
    for weight in model.parameters():
        weight.data.zero_()
    assert_close(tensors(ours(x)), expected)


@torch.library.custom_op("tests::first", mutates_args=())
def first(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


@torch.library.custom_op("tests::second", mutates_args=())
def second(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


first.register_fake(torch.empty_like)
second.register_fake(torch.empty_like)


def test_one_message_lists_all_that_is_unsupported():
    class Model(nn.Module):
        def forward(self, x):
            y = first(x) + 1
            return second(y.sin())

    with pytest.raises(relaxc.Error) as caught:
        relaxc.compile(export(Model(), (torch.ones(3),)))
    line = Model.forward.__code__.co_firstlineno
    assert f"test_export.py:{line + 1}: `tests::first`\n      y = first(x) + 1" in str(caught.value)
    assert f"test_export.py:{line + 2}: `tests::second`\n      return second(y.sin())" in str(caught.value)


def test_a_file_compiles_to_an_artifact_that_needs_no_pytorch(tmp_path):
    model, x = nn.Linear(256, 256), torch.randn(5, 256)
    torch.export.save(export(model, (x[:3],), dynamic_shapes=[ANY]), tmp_path / "model.pt2")
    assert_close(tensors(relaxc.compile(tmp_path / "model.pt2")(x)), model(x).detach())
    done = python("-m", "relaxc", "compile", tmp_path / "model.pt2", "-o", tmp_path / "model.rlx", "--quantize", "int8")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "model.rlx").stat().st_size < model.weight.nbytes / 2
    np.save(tmp_path / "x.npy", x.numpy())
    code = """if True:
        import os, sys, numpy, relaxc
        sys.modules["torch"] = None
        os.chdir(sys.argv[1])
        numpy.save("y.npy", relaxc.load("model.rlx")(numpy.load("x.npy")).numpy())
    """
    assert python("-c", code, tmp_path).stderr == ""
    assert_close(torch.from_numpy(np.load(tmp_path / "y.npy")), model(x).detach(), atol=0.05, rtol=0)


@pytest.mark.parametrize(("content", "message"), [(None, "cannot read it"), (b"PK and no more", "cannot load it")])
def test_a_bad_file(tmp_path, content, message):
    if content:
        (tmp_path / "model.pt2").write_bytes(content)
    with pytest.raises(relaxc.Error, match=f"model.pt2: .*{message}"):
        relaxc.compile(tmp_path / "model.pt2")


def test_the_example(tmp_path):
    done = python(Path(__file__).parents[2] / "examples" / "from_pytorch.py", tmp_path / "model.rlx")
    assert done.returncode == 0, done.stderr
    assert [float(line.split()[-1]) < 1e-4 for line in done.stdout.splitlines()] == [True] * 4


def test_from_exported_program():
    model, x = network(), torch.randn(3, 16)
    program = export(model, (x,), dynamic_shapes=[ANY])
    module = from_exported_program(program)
    assert relax.analysis.well_formed(module)
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script(show_meta=True)), module)
    assert_close(tensors(relaxc.compile(module)(x)), (model(x).detach(),))

    module = from_exported_program(program, keep_params_as_input=True, unwrap_unit_return_tuple=True)
    assert module["main"].attrs["num_input"] == 1
    assert_close(tensors(relaxc.compile(module)(x, *module["main"].attrs["params"])), model(x).detach())


def test_from_fx():
    model, x = network(), torch.randn(5, 16)
    module = from_fx(torch.fx.symbolic_trace(model), [((relaxc.tir.Var("n", "int64"), 16), "float32")])
    assert_close(tensors(relaxc.compile(module)(x)), model(x).detach())


@torch.no_grad()
def test_relax_dynamo():
    model, x, seen = network(), torch.randn(5, 16), []
    ours = torch.compile(model, backend=relax_dynamo(lambda module: seen.append(module) or module))
    assert_close(ours(x), model(x))
    assert "R.matmul" in seen[0].script()


Pair = collections.namedtuple("Pair", ["first", "second"])
pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@pytest.mark.parametrize(
    "condition",
    [
        lambda n: math.ceil(n / 4) == 2,
        lambda n: int(n * 0.3) == 2,
        lambda n: round(n / 2) == 4,
        lambda n: n / 3 > 2.5,
        lambda n: n // 4 != 1,
        lambda n: n % 2 == 0,
        lambda n: not (3 < n < 8),
    ],
)
def test_no_size_takes_a_branch_that_was_not_traced(condition):
    class Branches(torch.nn.Module):
        def forward(self, *args):
            x = args[0].second
            return x + 1 if condition(x.shape[0]) else x - 1

    example, sizes = Pair(torch.ones(1), torch.ones(8)), torch.export.ShapesCollection()
    sizes[example.second] = {0: torch.export.Dim.AUTO}
    compiled = relaxc.compile(torch.export.export(Branches(), (example,), dynamic_shapes=sizes))
    for n in range(4, 12):
        if condition(n):
            assert compiled(torch.ones(1), torch.ones(n)).numpy().tolist() == [2] * n
        else:
            with pytest.raises(relaxc.Error, match="was exported"):
                compiled(torch.ones(1), torch.ones(n))

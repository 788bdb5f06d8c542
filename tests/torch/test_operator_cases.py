"""What the samples in PyTorch's database of operators do not reach."""

import math

import pytest
import torch
from torch.testing import assert_close

import relaxc
from relaxc.relax.frontend.torch import from_exported_program


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def by_export(function, *args):
    compiled = relaxc.compile(torch.export.export(Function(function), args))
    return lambda *args: torch.from_dlpack(compiled(*args))


def by_dynamo(function, *_):
    return torch.compile(function, backend="relaxc", dynamic=True, fullgraph=True, options={"fallback": False})


@pytest.mark.parametrize("route", [by_export, by_dynamo])
@pytest.mark.parametrize(
    ("function", "problem"), [(torch.linalg.inv, "is singular"), (torch.linalg.cholesky, "is not positive definite")]
)
def test_a_matrix_that_cannot_be_factorised_is_an_error(route, function, problem):
    good = torch.tensor([[4.0, 1.0], [1.0, 3.0]])
    ours = route(lambda a: function(a), good)
    assert_close(ours(good), function(good))
    with pytest.raises(Exception, match=problem):
        ours(torch.ones(2, 2))


def test_effects_keep_their_order_around_what_pytorch_runs(capfd):
    layer = torch.nn.Linear(3, 3).requires_grad_(False)

    def function(x):
        torch.ops.aten._print("before")
        y = torch.linalg.inv(layer(x))
        torch.ops.aten._print("after")
        return y + 1

    ours, x = torch.compile(function, backend="relaxc", fullgraph=True), torch.eye(3)
    with pytest.warns(UserWarning, match="aten::_print"):
        result = ours(x)
    assert capfd.readouterr().out.split() == ["before", "after"]
    assert_close(result, function(x))


@pytest.mark.parametrize("function", [torch.igamma, torch.igammac])
def test_the_incomplete_gamma_functions_at_the_ends_of_their_range(function):
    values = torch.tensor([-1, 0, 0.5, 1, 3, 100, math.inf])
    a, x = (each.contiguous() for each in torch.meshgrid(values, values, indexing="ij"))
    assert_close(by_export(function, a, x)(a, x), function(a, x), equal_nan=True)


def test_another_side_effect_is_refused_by_name():
    def function(x):
        torch.ops.aten._print("here")
        return x + 1

    with pytest.raises(relaxc.Error, match="aten::_print"):
        by_export(function, torch.ones(2))


@pytest.mark.parametrize(
    "factor",
    [
        lambda a, b: a / b,
        lambda a, b: a**2 - b * b,
        lambda a, b: math.sqrt(a) + abs(b),
        lambda a, b: 1 / a + max(a, b),
        lambda a, b: a * math.floor(b),
        lambda a, b: a * (math.floor(a) & math.ceil(b) | 8),
        lambda a, b: a * round(b),
        lambda a, b: round(a / b, 1),
    ],
)
def test_arithmetic_on_float_arguments(factor):
    """Dynamo turns it into operators on tensors after the graph has been decomposed."""

    def function(x, a, b):
        return x * factor(a, b)

    ours, x = by_dynamo(function), torch.randn(5)
    for floats in [(1.5, 2.25), (7.75, 3.5), (6.25, -2.5)]:
        assert_close(ours(x, *floats), function(x, *floats))


@pytest.mark.parametrize(
    "function",
    [
        lambda z: torch.full_like(z, 2 - 1j) * z,
        lambda z: torch.add(z, z.conj(), alpha=3),
        lambda z: z / (z.flip(0) + 2j),
    ],
)
def test_complex_numbers_inside_a_program(function):
    def in_parts(x):
        return torch.view_as_real(function(torch.view_as_complex(x)))

    x = torch.randn(5, 2)
    assert_close(by_export(in_parts, x)(x), in_parts(x))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda z: z * 2, "cannot enter or leave"),
        (lambda z: z.tanh().real, "`aten::tanh`: it is compiled only for real numbers"),
        (lambda z: torch.add(z, z, alpha=1j).real, "its factor must be real"),
        (lambda z: torch.zeros_like(z, dtype=torch.float32), "must be complex too"),
    ],
)
def test_complex_numbers_that_are_refused(function, reason):
    with pytest.raises(relaxc.Error, match=reason):
        by_export(lambda x: function(torch.view_as_complex(x)), torch.randn(5, 2))


@pytest.mark.parametrize("is_shared", [False, True])
@torch.no_grad()
def test_a_batch_norm_goes_into_the_weights_of_a_convolution_that_only_it_reads(is_shared):
    convolution, norm = torch.nn.Conv2d(4, 6, 3, groups=2), torch.nn.BatchNorm2d(6).eval()
    for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        each.uniform_(0.5, 2)
    model = Function(lambda x: norm(y := convolution(x)) + (y if is_shared else 0))
    model.layers, x = torch.nn.ModuleList([convolution, norm]), torch.randn(2, 4, 5, 5)
    module = from_exported_program(torch.export.export(model, (x,)))
    assert ("R.multiply" in relaxc.relax.transform.FoldConstant()(module).script()) == is_shared
    assert_close(torch.from_dlpack(relaxc.compile(module)(x)[0]), model(x))

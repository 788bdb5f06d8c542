"""Each rule for a gradient, against finite differences, and training with them."""

import re

import numpy as np
import pytest
from support import ROOT, assert_close, parse, raises, random, run_python

import relaxc
from relaxc import relax, te
from relaxc.relax import training
from relaxc.relax.transform import Gradient
from relaxc.script import relax as R

MATRIX, IMAGE = (3, 4), (2, 2, 5, 4)
UNARY = """abs negative square exp sin cos tan sinh cosh tanh asin acos atan asinh atanh erf sigmoid nn.relu nn.gelu
    nn.gelu_tanh nn.silu nn.leakyrelu nn.softplus nn.softmax nn.log_softmax flatten permute_dims tril triu cumsum sum
    mean variance std prod max min nn.selu nn.batch_flatten grad.start_checkpoint grad.end_checkpoint"""
# What is constant wherever it has a slope.
STEPS = "ceil floor round trunc sign zeros_like ones_like eye_like"
TESTS = "equal not_equal less less_equal greater greater_equal"
# The operands of each are within (-1, 1), and are called x, y and z.
CASES = [
    *((f"R.{name}(x)", MATRIX) for name in UNARY.split()),
    *((f"R.{name}(x + two)", MATRIX) for name in ["log", "sqrt", "rsqrt", "acosh"]),
    *(
        (f"R.{name}(x, y)", (3, 1), (2, 1, 4))
        for name in ["add", "subtract", "multiply", "maximum", "minimum", "log_add_exp"]
    ),
    *((f"x * R.{name}(x)", MATRIX) for name in STEPS.split()),
    *((f"R.where(R.{name}(x, y), x, y)", MATRIX, MATRIX) for name in TESTS.split()),
    *((f"R.where(R.{name}(x), x, -x)", MATRIX) for name in ["isnan", "isinf", "isfinite"]),
    *(
        (f"R.where(R.{name}(x > y, R.logical_not(x > -y)), x, y)", MATRIX, MATRIX)
        for name in ["logical_and", "logical_or", "logical_xor"]
    ),
    *(
        (f'x * R.astype(R.{name}(R.bitwise_not(R.astype(x * two, "int32")), R.const(1)), "float64")', MATRIX)
        for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]
    ),
    *(
        (f"x * R.{name}(x * two * two, y + two)", MATRIX, (4,))
        for name in ["floor_divide", "floor_mod", "mod", "atan2"]
    ),
    ('x * R.ones((3, 1), "float64") + R.zeros((4,), "float64") + R.full((4,), y) * R.full_like(x, y)', MATRIX, ()),
    ("x * R.grad.no_grad(R.sign(x))", MATRIX),
    ('R.wrap_param(R.builtin.change_precision(x, "float64"), "float64")', MATRIX),
    ("R.nn.dropout(x)[0]", MATRIX),
    ("R.ewise_fma(x, y, z)", MATRIX, MATRIX, MATRIX),
    ("R.outer(x, y)", (3,), (4,)),
    ("R.collapse_sum_like(x, y)", MATRIX, (4,)),
    ("R.tile(R.repeat(x, 2, 1), [2, 1, 2])", MATRIX),
    ("R.nn.pad(x, [1, 0, 2, 1])", MATRIX),
    ("R.gather_nd(x, R.const([[0, 1], [2, 3], [0, 1]]))", MATRIX),
    ("R.gather_elements(x, R.const([[0, 0], [3, 1], [2, 2]]), 1)", MATRIX),
    ("R.nn.prelu(x, y)", MATRIX, (4,)),
    ("R.nn.rms_norm(x, y)", MATRIX, (4,)),
    ("R.nn.conv1d(x, y, strides=2, padding=(1, 2))", (2, 2, 7), (3, 2, 3)),
    ("R.nn.conv3d(x, y)", (1, 2, 3, 3, 3), (2, 2, 2, 1, 2)),
    ("R.nn.adaptive_avg_pool1d(x, 3)", (1, 2, 6)),
    ("R.nn.adaptive_avg_pool2d(x, (1, 2))", IMAGE),
    ("R.nn.adaptive_avg_pool3d(x, 2)", (1, 1, 6, 4, 2)),
    *((f"R.{name}(x + two, y + two)", MATRIX, (4,)) for name in ["divide", "power"]),
    *((f"R.{name}(x, axis=[0, 2], keepdims=True)", (2, 3, 4)) for name in ["sum", "mean", "variance", "max"]),
    *(("R.matmul(x, y)", *shapes) for shapes in [(MATRIX, (4, 2)), ((4,), (2, 4, 3)), ((2, 1, 3, 4), (4,))]),
    ("R.where(x > y, x, y * y)", MATRIX, (4,)),
    ("R.clip(x, -0.5, 0.5)", MATRIX),
    ('R.astype(R.astype(x, "float64"), "float64")', MATRIX),
    ("R.reshape(x, (2, 6))", MATRIX),
    ("R.squeeze(R.expand_dims(x, [0, 2]), 0)", MATRIX),
    ("R.permute_dims(x, [1, 2, 0])", (2, 3, 4)),
    ("R.broadcast_to(x, (2, 3, 4))", (3, 1)),
    ("R.collapse_sum_to(x, (1, 4))", MATRIX),
    ("R.concat((x, y, x), axis=1)", MATRIX, (3, 2)),
    ("R.stack((x, y), axis=1)", MATRIX, MATRIX),
    ("R.split(x, [1, 3], axis=1)[1]", MATRIX),
    ("R.flip(x, 1)", MATRIX),
    ("R.strided_slice(x, [1], [1], [4], [2])", MATRIX),
    ("R.take(x, R.const([2, 0, 2]), axis=1)", MATRIX),
    ("R.cumsum(x, 1)", MATRIX),
    ("R.nn.cross_entropy_with_logits(x, y)", MATRIX, MATRIX),
    ('R.nn.nll_loss(x, R.const([2, 0, 1]), R.const([1, 2, 3, 4], "float64"), "mean", 0)', MATRIX),
    ("R.nn.conv2d(x, y, strides=2, padding=1)", IMAGE, (3, 2, 3, 2)),
    ("R.nn.conv2d(x, y, dilation=2, groups=2)", IMAGE, (4, 1, 2, 2)),
    ("R.nn.max_pool2d(x, 2, padding=1)", IMAGE),
    ("R.nn.avg_pool2d(x, 3, 2, 1)", IMAGE),
    ("R.nn.layer_norm(x, y, z, -1)", MATRIX, (4,), (4,)),
]


def weighted_sum(expression, shapes):
    """Weights that differ make each element of the result count in its own way."""
    params = ", ".join(f'{name}: R.Tensor({shape}, "float64")' for name, shape in zip("xyz", shapes, strict=False))
    return parse(f"""
        @I.ir_module
        class Module:
            @R.function
            def main({params}):
                with R.dataflow():
                    two = R.const(2.5, "float64")
                    flat = R.flatten({expression})
                    loss = R.sum(flat * R.sin(R.arange(1, flat.struct_info.shape[0] + 1, 1, "float64")))
                    R.output(loss)
                return loss
        """)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].replace(" ", ""))
def test_a_rule_agrees_with_finite_differences(case):
    expression, *shapes = case
    module = relax.transform.DecomposeOpsForTraining()(weighted_sum(expression, shapes))
    forward, adjoint = relaxc.evaluate(module), relaxc.compile(Gradient("main")(module))["main_adjoint"]
    inputs = [random(*shape, dtype="float64", seed=seed) for seed, shape in enumerate(shapes)]
    value, gradients = adjoint(*inputs)
    assert_close(value, forward(*inputs).numpy(), 1e-10)
    arrays = [each.numpy() for each in gradients]
    relaxc.testing.check_numerical_grads(lambda *args: forward(*args).numpy(), inputs, arrays, None, 1e-6, 1e-7, 1e-7)


def test_every_rule_has_a_case():
    page = (ROOT / "docs" / "operators.md").read_text()
    ruled = {name for name in re.findall(r"^\| `R\.([\w.]+)\(", page, re.MULTILINE) if has_rule(name)}
    assert "add" in ruled
    assert ruled - set(re.findall(r"\bR\.([\w.]+)\(", " ".join(case[0] for case in CASES))) == set()


def has_rule(name):
    return relaxc.ir.Op.get(f"relax.{name}").has_attr("FPrimalGradient")


def test_symbolic_shapes_tuples_and_chosen_parameters():
    module = parse("""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor(("n", 4), "float32"), b: R.Tensor((4,), "float32"), unused: R.Tensor((2,), "float32")):
                with R.dataflow():
                    pair = (x + b, x)
                    loss = R.mean(pair[0] * pair[1])
                    R.output(loss)
                return x, loss
        """)
    adjoint = relaxc.compile(Gradient("main", module["main"].params[1:], target_index=1)(module))["main_adjoint"]
    for n in (1, 7):
        _, (of_b, of_unused) = adjoint(x := random(n, 4), random(4), random(2))
        assert_close(of_b, x.sum(0) / x.size)
        assert_close(of_unused, np.zeros(2))


def test_a_kernel_with_a_gradient_of_its_own():
    @training.register_te_gradient("cube")
    def _(gradient, x):
        return te.compute(x.shape, lambda i: gradient[i] * 3.0 * x[i] * x[i])

    bb, x = relax.BlockBuilder(), relax.Var("x", R.Tensor((5,), "float32"))
    with bb.function("main", [x]):
        with bb.dataflow():
            cube = bb.call_te_with_grad(
                lambda a: te.compute(a.shape, lambda i: a[i] * a[i] * a[i]), x, te_grad_name="cube"
            )
            loss = bb.emit_output(R.sum(cube))
        bb.emit_func_output(loss)
    _, (gradient,) = relaxc.compile(Gradient("main")(bb.get()))["main_adjoint"](random(5))
    assert_close(gradient, 3 * random(5) ** 2)


def test_what_cannot_be_differentiated_is_named():
    with raises("unsupported", "sort"):
        Gradient("main")(weighted_sum("R.sort(x)", [MATRIX]))
    with pytest.raises(relaxc.Error, match="one float"):
        Gradient("main")(
            relaxc.IRModule({"main": parse('@R.function\ndef main(x: R.Tensor((2,), "float32")):\n  return x')})
        )


def test_losses():
    x, y, labels = random(3, 4), random(3, 4, seed=1), np.array([1, 3, 0])
    logs = x - np.log(np.exp(x).sum(1, keepdims=True))
    for loss, target, expected in [
        (training.loss.L1Loss(), y, abs(x - y).mean()),
        (training.loss.MSELoss("sum"), y, ((x - y) ** 2).sum()),
        (training.loss.CrossEntropyLoss(ignore_index=3), labels, -(logs[0, 1] + logs[2, 0]) / 2),
        (
            training.loss.CategoricalCrossEntropyLoss("sum"),
            np.eye(4, dtype="int64")[labels],
            -logs[range(3), labels].sum(),
        ),
    ]:
        function = loss(*(R.Tensor(each.shape, str(each.dtype)) for each in (x, target)))
        assert_close(relaxc.compile(function)(x, target), expected)


def momentum_steps(weight, gradients):
    velocity = 0
    for gradient in gradients:
        decayed = gradient + 0.01 * weight
        velocity = 0.9 * velocity + decayed
        weight = weight - 0.1 * (decayed + 0.9 * velocity)
    return weight


def adam_steps(weight, gradients):
    mean = square = 0
    for step, gradient in enumerate(gradients, 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weight = weight - 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return weight


@pytest.mark.parametrize(
    ("optimizer", "reference"),
    [
        (training.optimizer.SGD(0.1), lambda weight, gradients: weight - 0.1 * sum(gradients)),
        (training.optimizer.MomentumSGD(0.1, 0.9, weight_decay=0.01, nesterov=True), momentum_steps),
        (training.optimizer.Adam(0.1), adam_steps),
    ],
)
def test_optimisers(optimizer, reference):
    step = relaxc.compile(optimizer.init(relax.Var("w", R.Tensor((5,), "float32"))).get_function())
    weights, state, gradients = (random(5),), optimizer.state, [random(5, seed=seed) for seed in (1, 2, 3)]
    for gradient in gradients:
        weights, state = step(weights, (gradient,), state)
    assert_close(weights[0], reference(random(5).astype("float64"), gradients))


def test_the_example_learns():
    result = run_python(ROOT / "examples" / "train.py")
    assert int(re.search(r"(\d+)% of new points", result.stdout)[1]) >= 95, result.stderr

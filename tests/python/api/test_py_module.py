"""`BasePyModule`, on NumPy's tensors and, if it is installed, PyTorch's."""

import sys

import numpy as np
import pytest
from support import ROOT, random, run_python

import relaxc
from relaxc import relax as rx
from relaxc.script import ir as I
from relaxc.script import relax as R
from relaxc.script import tir as T


@I.ir_module
class Mixed(rx.BasePyModule):
    @T.prim_func
    def pairs(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        B = T.match_buffer(b, (n * 2,), "float32")
        for i in range(n * 2):
            B[i] = A[i // 2]

    @R.function
    def around_python(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return R.call_py_func("shift", (x + x,), out_sinfo=R.Tensor((n,), "float32")) * x

    @I.pyfunc
    def shift(self, x):
        self.seen = type(x)
        return x + 1

    @I.pyfunc
    def forward(self, x):
        doubled = self.call_tir(self.pairs, [x], R.Tensor(("n * 2",), "float32"))
        return self.around_python(doubled)


@pytest.fixture(params=["numpy", "torch"])
def convert(request):
    return np.asarray if request.param == "numpy" else pytest.importorskip("torch").as_tensor


def test_python_and_compiled_code_call_each_other(convert):
    module, x = Mixed(relaxc.cpu()), convert(random(5))
    result = module.forward(x)
    assert type(result) is module.seen is type(x)
    doubled = np.repeat(np.asarray(x), 2)
    np.testing.assert_allclose(np.asarray(result), (doubled * 2 + 1) * doubled, rtol=1e-6)
    assert Mixed.ir_module["shift"].attrs["is_pyfunc"]


def test_each_module_has_its_own_python_functions(convert):
    first, second = Mixed(relaxc.cpu()), rx.BasePyModule(Mixed.ir_module, relaxc.cpu())
    second.add_python_function("shift", lambda x: x - 1)
    ones = convert(np.ones(2, "float32"))
    assert (first.around_python(ones).tolist(), second.around_python(ones).tolist()) == ([3, 3], [1, 1])


def test_call_dps_packed(convert):
    relaxc.register_global_func("test.negate", lambda x, out: out.copyfrom(-x.numpy()), override=True)
    result = Mixed().call_dps_packed("test.negate", [convert(np.ones(3, "float32"))], R.Tensor(("k",), "float32"))
    assert result.tolist() == [-1, -1, -1]


def test_tensors_cross_without_a_copy_when_contiguous(convert):
    exe = relaxc.compile(Mixed.ir_module)
    source, target = convert(np.arange(6, dtype="float32"))[::2], convert(np.zeros(6, "float32"))
    exe["pairs"](source, target)
    assert target.tolist() == [0, 0, 2, 2, 4, 4]


@pytest.mark.parametrize("example", ["custom_kernel", "python_pass", "mixed_module"])
def test_examples(example):
    if example == "mixed_module":
        pytest.importorskip("torch")
    result = run_python(ROOT / "examples" / f"{example}.py")
    assert result.returncode == 0, result.stderr
    assert "agrees with" in result.stdout


@I.ir_module
class Plain(relaxc.relax.BasePyModule):
    @I.pyfunc
    def halve(x):
        return x / 2


def test_a_python_function_need_not_take_self():
    assert list(Plain.pyfuncs) == ["halve"]
    assert "halve" in Plain.script()
    assert Plain().halve(3) == 1.5


def test_call_dps_packed_takes_methods_of_either_style():
    module, x, out = Plain(), np.float32([2, 4]), R.Tensor(("n",), "float32")
    module.add_python_function("negate_into", lambda x, out: np.negative(x, out=out))
    assert module.call_dps_packed("halve", [x], out).tolist() == [1, 2]
    assert module.call_dps_packed("negate_into", [x], out).tolist() == [-2, -4]
    with pytest.raises(ValueError, match="neither a method"):
        module.call_dps_packed("absent", [x], out)


def test_the_class_reads_as_its_module():
    assert [var.name_hint for var in Plain.get_global_vars()] == ["halve"]
    assert Plain["halve"].attrs["is_pyfunc"]


def test_a_registered_function_can_assign_to_its_output():
    @relaxc.register_global_func("test.assign_double", override=True)
    def double(x, out):
        out[:] = x.numpy() * 2

    result = Plain().call_dps_packed("test.assign_double", [np.float32([1, 2])], R.Tensor((2,), "float32"))
    assert result.tolist() == [2, 4]


def test_conversions_share_memory_and_pass_on_what_is_converted():
    torch = pytest.importorskip("torch")
    module, source = Plain(), torch.arange(3.0, requires_grad=True)
    ours = module._convert_pytorch_to_tvm(source)
    assert isinstance(ours, relaxc.runtime.Tensor)
    [same, number] = module._convert_pytorch_to_tvm((ours, 2))
    assert same is ours
    assert (number.dtype, number.numpy().tolist()) == ("float32", 2)
    [back, kept] = module._convert_tvm_to_pytorch([ours, source])
    assert kept is source
    assert back.data_ptr() == source.data_ptr()
    assert module._convert_tvm_to_pytorch(ours).tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="a str cannot be made a tensor"):
        module._convert_pytorch_to_tvm("three")


@I.ir_module
class Sources(rx.BasePyModule):
    @T.prim_func
    def count(out: T.Buffer((3,), "float32")):
        for i in range(2):
            out[i + 1] = out[i] + T.float32(1)

    @R.function
    def ones():
        return R.ones((2,), "float32")


def results_of_sources():
    module = Sources()
    results = module.call_tir(module.count, [], R.Tensor((3,), "float32")), module.ones()
    assert [result.tolist() for result in results] == [[0, 1, 2], [1, 1]]
    return {type(result) for result in results}


def test_with_no_tensor_to_go_by_results_are_pytorchs():
    torch = pytest.importorskip("torch")
    assert results_of_sources() == {torch.Tensor}


def test_without_pytorch_they_are_numpys(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert results_of_sources() == {np.ndarray}


@I.ir_module
class PartlySound(rx.BasePyModule):
    @T.prim_func
    def foreign(out: T.Buffer((1,), "float32")):
        out[0] = T.call_extern("float32", "nowhere")

    @R.function
    def through_foreign():
        return R.call_tir(PartlySound.foreign, (), R.Tensor((1,), "float32"))

    @R.function(private=True)
    def double(x: R.Tensor((2,), "float32")):
        return x + x

    @R.function
    def quadruple(x: R.Tensor((2,), "float32")):
        return PartlySound.double(PartlySound.double(x))

    @I.pyfunc
    def forward(self, x):
        return self.quadruple(x) + 1


def test_a_function_that_does_not_compile_is_a_warning_until_it_is_called():
    with pytest.warns(RuntimeWarning, match="could not be compiled") as caught:
        module = PartlySound()
    assert [str(warning.message).split("`")[1] for warning in caught] == ["foreign", "through_foreign"]
    assert module.forward(np.float32([1, 2])).tolist() == [5, 9]
    assert module.compiled_tir_funcs == {}
    for call in (module.through_foreign, lambda: module.call_tir("foreign", [], R.Tensor((1,), "float32"))):
        with pytest.raises(relaxc.Error, match="nowhere"):
            call()

"""Read-only tensors and `copy=`, as DLPack and the array API standard have them."""

import ctypes

import numpy as np
import pytest
from support import ROOT, assert_close, build, parse, raises, random

import relaxc

READ_ONLY, IS_COPIED = 1, 2

INCREMENT = """
    @I.ir_module
    class Module:
        @T.prim_func(private=True)
        def increment(a: T.Buffer((2, 2), "float32")):
            for i in range(2):
                with T.block("row"):
                    v = T.axis.spatial(2, i)
                    row = T.match_buffer(a[v, 0:2], (2,), "float32")
                    for j in range(2):
                        row[j] = row[j] + T.float32(1)

        @R.function
        def main(x: R.Tensor((2, 2), "float32")):
            return R.call_tir_inplace(Module.increment, (x,), [0], R.Tensor((2, 2), "float32"))
    """


def frozen(array):
    array.flags.writeable = False
    return array


def flags_of(capsule):
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value


class OldProducer:
    """Exports a tensor as DLPack did before its version 1.0."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__()


@pytest.mark.parametrize("run", [relaxc.compile, relaxc.evaluate])
def test_a_read_only_argument_is_read_in_place_and_its_views_are_read_only(run):
    function = run(
        parse("""
            @R.function
            def main(x: R.Tensor(("n", 4), "float32")):
                return x, R.matmul(R.exp(x), R.permute_dims(x))
            """)
    )
    x = frozen(random(3, 4))
    same, product = function(x)
    for view in [np.from_dlpack(same), np.asarray(same)]:
        assert np.shares_memory(view, x)
        assert not view.flags.writeable
    assert same.numpy().flags.writeable
    assert np.from_dlpack(product).flags.writeable
    assert_close(product, np.exp(x) @ x.T)


@pytest.mark.parametrize("run", [relaxc.compile, relaxc.evaluate])
def test_a_kernel_that_writes_refuses_a_read_only_tensor(run):
    function = run(
        parse("""
            @T.prim_func
            def main(a: T.Buffer((2,), "float32")):
                alias = T.decl_buffer((1, 2), "float32", data=a.data)
                alias[0, 1] = T.float32(7)
            """)
    )
    x = np.zeros(2, "float32")
    function(x)
    assert x.tolist() == [0, 7]
    with raises("invalid-argument", "read-only"):
        function(np.frombuffer(bytes(8), "float32"))


def test_so_does_one_that_writes_to_a_part_in_place():
    function, x = build(INCREMENT), random(2, 2)
    assert_close(function(x.copy()), x + 1)
    with raises("invalid-argument", "read-only"):
        function(frozen(x))
    np.testing.assert_array_equal(x, random(2, 2))


def test_a_kernel_that_passes_an_address_on_gets_a_copy():
    function = build("""
        @T.prim_func
        def main(a: T.Buffer((2,), "uint8"), b: T.Buffer((2,), "uint8")):
            T.call_extern("int32", "memset", a.data, 1, T.int64(1))
            for i in range(2):
                b[i] = a[i]
        """)
    a, b = frozen(np.uint8([5, 6])), np.uint8([0, 0])
    function(a, b)
    assert (a.tolist(), b.tolist()) == ([5, 6], [1, 6])


def test_so_does_a_kernel_of_the_first_release():
    shifted = relaxc.load(ROOT / "tests/artifacts/version1.rlx")["shifted"]
    a, b = frozen(np.int32([1, 2])), np.int32([0, 0])
    shifted(a, 0, b)
    assert b.tolist() == [3, 2]
    shifted(np.int32([8, 9]), 0, frozen(b))
    assert b.tolist() == [3, 2]


def test_a_read_only_tensor_cannot_be_assigned_to():
    tensor = relaxc.runtime.from_dlpack(frozen(np.float32([1, 2])))
    with raises("invalid-argument", "read-only"):
        tensor.copyfrom(np.float32([3, 4]))
    with pytest.raises(ValueError, match="read-only"):
        tensor[0] = 3
    assert tensor.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("copy", [None, False, True])
@pytest.mark.parametrize("is_writable", [False, True])
def test_a_copy_is_made_and_flagged_only_on_request(is_writable, copy):
    array = random(2, 3)
    array.flags.writeable = is_writable
    tensor = relaxc.runtime.from_dlpack(array)
    for exported in [np.from_dlpack(tensor, copy=copy), np.array(tensor, "float32", copy=copy)]:
        np.testing.assert_array_equal(exported, array)
        assert np.shares_memory(exported, array) == (not copy)
        assert exported.flags.writeable == bool(is_writable or copy)
    expected = IS_COPIED if copy else (0 if is_writable else READ_ONLY)
    assert flags_of(tensor.__dlpack__(max_version=(1, 0), copy=copy)) == expected


def test_a_consumer_that_knows_no_flags_gets_a_copy_of_a_read_only_tensor():
    array = random(3)
    assert np.shares_memory(relaxc.runtime.from_dlpack(OldProducer(relaxc.runtime.from_dlpack(array))), array)
    tensor = relaxc.runtime.from_dlpack(frozen(array))
    copy = relaxc.runtime.from_dlpack(OldProducer(tensor))
    assert_close(copy, array, 0)
    assert not np.shares_memory(copy, array)
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__(copy=False)


@pytest.mark.parametrize(("stored", "wanted"), [("float32", "float64"), ("bfloat16", None)])
def test_a_conversion_is_refused_if_it_must_not_copy(stored, wanted):
    tensor = relaxc.runtime.empty((2,), stored).copyfrom(np.float32([1, 2]))
    assert np.asarray(tensor, wanted).tolist() == [1, 2]
    with pytest.raises(ValueError, match="without a copy"):
        np.array(tensor, wanted, copy=False)

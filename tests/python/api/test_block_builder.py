"""`BlockBuilder` outside a function, and the struct info that it works with."""

import pytest

import relaxc
from relaxc import relax as rx
from relaxc import tir

N = tir.Var("n", "int64")
X = rx.Var("x", rx.TensorStructInfo([N, 4]))


def test_blocks_nest_and_keep_their_own_bindings():
    bb = rx.BlockBuilder()
    bb._begin_binding_block()
    first = bb.emit(X + X)
    bb._begin_dataflow_block()
    inner = bb.emit(first * X)
    dataflow, plain = bb._end_block(), bb._end_block()
    assert (type(dataflow), [b.var for b in dataflow.bindings]) == (rx.DataflowBlock, [inner])
    assert (type(plain), [b.var for b in plain.bindings]) == (rx.BindingBlock, [first])
    with pytest.raises(relaxc.Error):
        bb.end_scope()


def test_normalize_types_a_flat_call_in_place_and_leaves_a_nested_one_alone():
    bb, flat, nested = rx.BlockBuilder(), X + X, X + X + X
    with bb.testing_scope([N]):
        bb.normalize(flat)
        bb.normalize(nested)
    assert flat.struct_info == X.struct_info
    assert nested.struct_info_ is None


def test_add_func_reuses_an_equal_private_function():
    bb, y = rx.BlockBuilder(), rx.Var("y", X.struct_info)
    assert bb.add_func(rx.Function([X], X), "a") == bb.add_func(rx.Function([y], y), "b")
    assert bb.add_func(rx.Function([y], y).with_attr("global_symbol", "c"), "c").name_hint == "c"


def test_a_number_is_not_a_list_of_extents():
    with pytest.raises(TypeError, match="ndim=2"):
        rx.ShapeStructInfo(2)


def test_only_extents_are_known_to_be_non_negative():
    fields = [X.struct_info, rx.ShapeStructInfo([N - 2, N]), rx.PrimStructInfo(value=N - 7)]
    found = rx.analysis.collect_non_negative_expressions(rx.TupleStructInfo(fields))
    relaxc.ir.assert_structural_equal(found, [N, N - 2])

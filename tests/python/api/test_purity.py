"""What counts as an effect, and what becomes of a call that is declared pure but has one."""

import numpy as np
import pytest
from support import build, parse, run_passes

import relaxc
from relaxc import relax as rx

VECTOR = 'R.Tensor((2,), "float32")'
CALLBACK = f"R.Callable(({VECTOR},), {VECTOR})"
PACKED = f'R.call_pure_packed("test.report", x, sinfo_args={VECTOR})'
CALLS = {
    "callback": "report(x)",
    "packed": PACKED,
    "destination": f'R.call_dps_packed("test.report", (x,), {VECTOR})',
    "public function": "Module.public(x)",
    "private function": "Module.private(x)",
    "local function": "local(x)",
}


def program(body):
    return parse(f"""
        @I.ir_module
        class Module:
            @R.function(private=True)
            def private(x: {VECTOR}):
                unused = {PACKED}
                return x

            @R.function
            def public(x: {VECTOR}):
                return Module.private(x)

            @R.function
            def main(x: {VECTOR}, flag: R.Prim("bool"), report: {CALLBACK}):
                @R.function
                def local(y: {VECTOR}):
                    return report(y)

                {body}
                return R.exp(x)
    """)


def count_reports(function, flag=True):
    seen = []

    def report(x, *out):
        seen.append(x.numpy().tolist())
        return None if out else x

    relaxc.register_global_func("test.report", report, override=True)
    np.testing.assert_allclose(function(np.float32([0, 1]), flag, report).numpy(), [1, np.e], rtol=1e-6)
    assert all(each == [0, 1] for each in seen)
    return len(seen)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_unused_call_runs_as_often_as_it_is_written(call):
    assert count_reports(relaxc.compile(program(f"a = {call}; b = {call}"))["main"]) == 2


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_unused_call_runs_in_a_dataflow_block_and_in_its_branch(call):
    lines = [
        "with R.dataflow():",
        f"    a = {call}",
        "    R.output()",
        "if flag:",
        f"    b = {call}",
        "else:",
        "    b = x",
    ]
    main = relaxc.compile(program(("\n" + " " * 16).join(lines)))["main"]
    assert [count_reports(main, flag) for flag in (True, False)] == [2, 1]


def test_a_pure_call_fills_a_tensor_that_is_returned():
    relaxc.register_global_func("test.fill", lambda x, out: out.copyfrom(x.numpy() + 1) and None, override=True)
    function = parse(f"""
        @R.function
        def main(x: {VECTOR}, out: {VECTOR}):
            _ = R.call_pure_packed("test.fill", x, out, sinfo_args=R.Object)
            return out
    """)
    assert relaxc.compile(function)(np.float32([1, 2]), np.zeros(2, "float32")).numpy().tolist() == [2, 3]


@pytest.mark.parametrize(("first", "calls"), [(None, 2), ("EliminateCommonSubexpr", 1), ("DeadCodeElimination", 0)])
def test_only_a_pass_that_is_asked_for_by_name_takes_purity_at_its_word(first, calls):
    ticks = []
    relaxc.register_global_func("test.tick", lambda: ticks.append(1) or 0, override=True)
    tick = 'R.call_pure_packed("test.tick", sinfo_args=R.Prim("int64"))'
    module = run_passes(program(f"a = {tick}; b = {tick}"), [first] if first else [])
    count_reports(relaxc.compile(module)["main"])
    assert len(ticks) == calls


def test_an_unused_cast_of_a_shape_is_checked():
    check = build("""
        @R.function
        def main(x: R.Tensor(("n",), "float32")):
            n = T.int64()
            _ = R.match_cast(R.shape([n % 2]), R.Shape([0]))
            return x
    """)
    assert check(np.float32([1, 2])).shape == (2,)
    with pytest.raises(relaxc.Error, match="shape-mismatch"):
        check(np.float32([1, 2, 3]))


def test_an_unused_operator_is_not_compiled():
    compiled = rx.get_pipeline("default")(program("a = R.tanh(x)"))
    assert "tanh" not in compiled.script()


@pytest.mark.parametrize(
    ("name", "is_pure"),
    [("exp", True), ("call_pure_packed", True), ("builtin.alloc_tensor", True), ("print", False), ("assert_op", False)],
)
def test_an_operator_tells_its_purity(name, is_pure):
    op = relaxc.ir.Op.get(f"relax.{name}")
    assert op.get_attr("FPurity") is is_pure
    assert op.has_attr("FPurity")
    assert (op.get_attr("FUnheardOf"), op.has_attr("FUnheardOf")) == (None, False)


@pytest.mark.parametrize(
    ("value", "is_pure"),
    [
        ('T.tvm_struct_get(a, 0, 4, "int32")', True),
        ('T.Cast("int32", T.isnullptr(a))', True),
        ('T.call_pure_extern("int32", "length", a)', True),
        ('T.call_extern("int32", "length", a)', False),
        ("T.tvm_struct_set(a, 0, 4, 1)", False),
        ('T.call_pure_extern("int32", "length", T.call_packed("next"))', False),
    ],
)
def test_a_prim_func_that_only_reads_is_pure(value, is_pure):
    kernel = parse(f"""
        @T.prim_func
        def kernel(a: T.handle) -> T.int32:
            T.ret({value})
    """)
    assert kernel.struct_info.purity is is_pure

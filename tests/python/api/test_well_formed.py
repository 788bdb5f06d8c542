"""For each rule, a program built by hand that breaks it, and its repaired twin."""

import pytest

import relaxc
from relaxc import relax as rx
from relaxc import tir
from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.script import relax as R

RULES = {}


def rule(code, *, types=False):
    """Registers `build(broken)`, which gives a module. Rules that need no types are checked without them."""
    return lambda build: RULES.setdefault(build.__name__, (build, code, types))


def tensor(*shape):
    return R.Tensor(shape or (2,), "float32")


def typed(call):
    return rx.BlockBuilder().normalize(call)


def vague(expr):
    """`expr` with a type that says nothing, which even an ill-formed one can have."""
    rx.expr._update_struct_info(expr, R.Object())
    return expr


def module(params, *blocks, result=None, name="main", **options):
    """Blocks are lists of `(var, value)`, or ready-made."""
    blocks = [rx.BindingBlock([rx.VarBinding(*b) for b in each]) if isinstance(each, list) else each for each in blocks]
    result = params[0] if result is None else result
    return relaxc.IRModule({name: rx.Function(params, vague(rx.SeqExpr(blocks, result)), R.Object(), **options)})


def dataflow(*pairs):
    return rx.DataflowBlock([rx.VarBinding(*pair) for pair in pairs])


X, Y, Z, FLAG = *(rx.Var(name, tensor()) for name in "xyz"), rx.Var("flag", R.Tensor((), "bool"))
N = tir.Var("n", "int64")


@rule("missing-type")
def every_expression_has_a_type(broken):
    return module([X], [(Y, R.exp(X) if broken else typed(R.exp(X)))])


@rule("missing-type")
def a_variable_that_is_used_has_a_type(broken):
    used = rx.Var("used", None if broken else tensor())
    return module([X], [(used, X), (Y, used)])


@rule("missing-type", types=True)
def a_variable_that_is_defined_has_a_type(broken):
    return module([X], [(rx.Var("unused", None if broken else tensor()), X)])


@rule("undefined-global")
def globals_belong_to_the_module(broken):
    callee = rx.GlobalVar("other" if broken else "main")
    rx.expr._update_struct_info(callee, rx.FuncStructInfo([tensor()], R.Object()))
    return module([X], [(Y, vague(callee(X)))])


@rule("global-symbol-mismatch")
def global_symbol_is_the_name(broken):
    return module([X], attrs={"global_symbol": "other" if broken else "main"})


@rule("shared-parameter")
def parameters_are_not_shared(broken):
    both = module([X])
    both.update(module([X if broken else Y], name="other"))
    return both


@rule("undefined-variable")
def variables_are_defined_before_use(broken):
    return module([X], [(Y, typed(R.exp(Z if broken else X))), (Z, X)])


@rule("redefined-variable")
def variables_are_defined_once(broken):
    return module([X], [(Y, X), (Y if broken else Z, X)])


@rule("undefined-symbol")
def symbols_are_defined_before_use(broken):
    return module([rx.Var("x", tensor(N * 2 if broken else N))], [(rx.Var("s"), rx.ShapeExpr([N]))])


@rule("dataflow-scope")
def dataflow_variables_stay_in_their_block(broken):
    local = rx.DataflowVar("local", tensor())
    return module([X], dataflow((local, X), (Y, local)), result=local if broken else Y)


@rule("branch-scope")
def nothing_leaves_a_branch(broken):
    branch = vague(rx.SeqExpr([rx.BindingBlock([rx.VarBinding(Z, X)])], Z))
    return module([X, FLAG], [(Y, vague(rx.If(FLAG, branch, vague(rx.SeqExpr([], X)))))], result=Z if broken else Y)


@rule("misplaced-sequence")
def sequences_are_bodies_and_branches(broken):
    return module([X], [(Y, vague(rx.SeqExpr([], X)) if broken else X)])


@rule("not-normal-form")
def operands_are_leaves(broken):
    return module([X], [(Y, typed(R.exp(X))), (Z, vague(R.add(typed(R.exp(X)) if broken else Y, X)))])


@rule("shared-symbol")
def symbols_are_not_shared(broken):
    both = module([rx.Var("x", tensor(N))])
    both.update(module([rx.Var("x", tensor(N if broken else tir.Var("n", "int64")))], name="other"))
    return both


@rule("branch-in-dataflow")
def no_branch_in_dataflow(broken):
    pair = (Y, vague(rx.If(FLAG, vague(rx.SeqExpr([], X)), vague(rx.SeqExpr([], X)))))
    return module([X, FLAG], dataflow(pair) if broken else [pair])


@rule("impure-in-dataflow", types=True)
def no_effect_in_dataflow(broken):
    pair = (rx.Var("_", R.Tuple()), typed(R.print(X)))
    return module([X], dataflow(pair) if broken else [pair], is_pure=False)


@rule("impure-call", types=True)
def pure_functions_have_no_effects(broken):
    return module(
        [X], [(rx.Var("_", R.Tuple()), typed(R.print(X)))], attrs={} if broken else {"relax.force_pure": True}
    )


@rule("force-pure-on-impure")
def only_pure_functions_are_forced(broken):
    return module([X], is_pure=not broken, attrs={"relax.force_pure": True})


@rule("wrong-annotation", types=True)
def recorded_types_agree_with_inference(broken):
    claimed = tensor(3 if broken else 2)
    call = R.exp(X)
    rx.expr._update_struct_info(call, claimed)
    return module([X], [(rx.Var("y", claimed), call)])


@rule("binding-type", types=True)
def a_variable_suits_its_value(broken):
    return module([X], [(rx.Var("y", tensor(3) if broken else R.Tensor(ndim=1)), X)])


def kernel_call(args, output):
    i, source, target = tir.Var("i", "int32"), tir.decl_buffer((2,), name="A"), tir.decl_buffer((2,), name="B")
    kernel = tir.PrimFunc(
        [source, target], tir.For(i, 0, 2, tir.ForKind.SERIAL, tir.BufferStore(target, source[i], [i]))
    )
    name = relaxc.IRModule({"copy": kernel}).get_global_var("copy")
    call = rx.Call(relaxc.ir.Op.get("relax.call_tir"), [name, args], sinfo_args=[output])
    rx.expr._update_struct_info(call, output)
    result = module([X, PAIR], [(rx.Var("y", output), call)])
    result["copy"] = kernel
    return result


PAIR = rx.Var("pair", R.Tuple(tensor()))


@rule("non-canonical-call", types=True)
def calls_are_canonical(broken):
    return kernel_call(PAIR if broken else rx.Tuple([X]), tensor())


@rule("shape-mismatch", types=True)
def a_kernel_call_suits_its_kernel(broken):
    return kernel_call(rx.Tuple([X]), tensor(3 if broken else 2))


@rule("missing-result-type")
def functions_have_a_result_type(broken):
    return relaxc.IRModule({"main": rx.Function([X], rx.SeqExpr([], X), None) if broken else module([X])["main"]})


@rule("inline-prim-func")
def prim_funcs_are_global(broken):
    return module([X], [(rx.Var("f"), tir.PrimFunc([], tir.Evaluate(0)) if broken else X)])


@pytest.mark.parametrize("name", RULES)
def test_the_rule_is_broken_and_repaired(name):
    build, code, types = RULES[name]
    assert rx.analysis.well_formed_diagnostics(build(False), types) == []
    assert rx.analysis.well_formed(build(False), types) is True
    assert rx.analysis.well_formed(build(True), types) is False
    assert code in [fault.code for fault in rx.analysis.well_formed_diagnostics(build(True), types)]
    assert "def main" in build(True).script()


def test_a_float_extent_cannot_be_represented():
    with pytest.raises(relaxc.TVMError, match="extent must be an integer"):
        rx.ShapeExpr([tir.Var("t", "float32")])


def test_each_fault_is_a_warning_that_names_its_culprit(capfd):
    first, second = rx.Var("first", tensor()), rx.Var("second", tensor())
    assert not rx.analysis.well_formed(mod=module([X], [(Y, first), (Z, second)]), check_struct_info=False)
    out, err = capfd.readouterr()
    assert out == ""
    assert err.splitlines() == [
        f"warning[undefined-variable]: `{name}` is used where it is not defined" for name in ("first", "second")
    ]


def test_a_sound_module_and_the_diagnostics_print_nothing(capfd):
    assert rx.analysis.well_formed(obj=module([X]))
    assert rx.analysis.well_formed_diagnostics(module([X], result=Y))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("given", [{}, {"obj": X, "mod": X}])
def test_one_thing_is_checked(given):
    with pytest.raises(TypeError, match="one module or expression"):
        rx.analysis.well_formed(**given)


@pytest.mark.parametrize("kind", [AssertionError, relaxc.Error])
def test_the_instrument_names_the_pass_that_broke_the_module(kind):
    @relaxc.transform.module_pass(opt_level=0, name="Breaker")
    def breaker(mod, context):
        return module([X], result=Y)

    context = relaxc.transform.PassContext(instruments=[WellFormedInstrument()])
    with context, pytest.raises(kind, match="after the pass Breaker"):
        breaker(module([X]))

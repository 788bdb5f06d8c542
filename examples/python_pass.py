"""A pass written in Python: it turns `a * b + c` into one call, and runs before the built-in passes."""

import numpy as np

import relaxc
from relaxc import relax
from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.script import relax as R

MULTIPLY, ADD = relaxc.ir.Op.get("relax.multiply"), relaxc.ir.Op.get("relax.add")


class MultiplyAddFuser(relax.PyExprMutator):
    def visit_call_(self, op: relax.Call) -> relax.Expr:
        call = self.visit_expr_post_order(op)
        product = self.lookup_binding(call.args[0]) if call.op == ADD else None
        if isinstance(product, relax.Call) and product.op == MULTIPLY:
            operands = [*product.args, call.args[1]]
            if all(operand.struct_info == op.struct_info for operand in operands):  # It does not broadcast.
                return relax.op.ewise_fma(*operands)
        return call


@relax.transform.function_pass(opt_level=1)
def fuse_multiply_add(func: relax.Function, mod: relaxc.IRModule, ctx: relaxc.transform.PassContext) -> relax.Function:
    return MultiplyAddFuser(mod).visit_expr(func)


@R.function
def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")):
    return x * y + y


with relaxc.transform.PassContext(instruments=[WellFormedInstrument()]):
    module = relaxc.transform.Sequential([fuse_multiply_add, relax.transform.DeadCodeElimination()])(main)
module.show()
assert "R.multiply" not in module.script()

x, y = np.arange(4, dtype=np.float32), np.full(4, 2, np.float32)
np.testing.assert_allclose(relaxc.compile(module)(x, y).numpy(), x * y + y)
print("The result agrees with NumPy")

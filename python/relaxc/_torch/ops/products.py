"""Matrix products."""

from ..._graph import Term
from ..table import Call, Scalar, translates


def _summed(c: Call, x: Term, y: Term) -> Term:
    """In the working dtype, though the factors stay as narrow as they are."""
    x, y = x.astype(c.dtype), y.astype(c.dtype)
    return x @ y if c.dtype == c.working_dtype else x.op("matmul", y, out_dtype=c.working_dtype)


def with_same_batches(c: Call, x: Term, y: Term) -> list[Term]:
    """As `Call.aligned`, for the axes before the last two."""
    corners = c.aligned(*(c.full(each.shape[:-2], 0) for each in (x, y)))
    return [each.cast([*corner.shape, *each.shape[-2:]]) for each, corner in zip((x, y), corners, strict=True)]


@translates("mm", "bmm", "mv", "dot", "vdot", "matmul", "_int_mm")
def matmul(c: Call, x: Term, y: Term) -> Term:
    return _summed(c, *with_same_batches(c, x, y))


@translates("linear")
def linear(c: Call, x: Term, weight: Term, bias: Term | None) -> Term:
    y = _summed(c, x, weight.permute([1, 0]) if weight.rank == 2 else weight)
    return y if bias is None else y + c.working(bias)


@translates("addbmm")
def add_products(c: Call, bias: Term, x: Term, y: Term, beta: Scalar, alpha: Scalar) -> Term:
    batch, rows, inner = x.shape
    x, y = x.moved(0, 1).reshape([rows, batch * inner]), y.reshape([batch * inner, y.shape[2]])
    return add_product(c, bias, x, y, beta, alpha)


@translates("bilinear")
def bilinear(c: Call, x: Term, y: Term, weight: Term, bias: Term | None) -> Term:
    outputs, left, right = weight.shape
    halfway = linear(c, y, weight.reshape([outputs * left, right]), None).reshape([*y.shape[:-1], outputs, left])
    halfway, x = c.operands(halfway, x.unsqueeze(x.rank - 1))
    z = (halfway * x).reduce("sum", [-1], False)
    return z if bias is None else z + c.working(bias)


@translates("addmm", "baddbmm", "addmv")
def add_product(c: Call, bias: Term, x: Term, y: Term, beta: Scalar, alpha: Scalar) -> Term:
    result, bias = c.operands(matmul(c, x, y), bias)
    result = result if alpha == 1 else result * c.working(alpha)
    return result if beta == 0 else result + (bias if beta == 1 else bias * c.working(beta))

"""Scaled dot-product attention."""

import math

from ..._graph import Term
from ..table import Call, Scalar, replaced, translates
from .products import with_same_batches


def _shared_among(x: Term, query: Term) -> Term:
    """Each head of `x`, once for each of the heads of `query` that share it."""
    heads = query.shape[-3]
    if x.shape[-3] == heads:
        return x
    copies = x.unsqueeze(x.rank - 2)
    return copies.broadcast_to(replaced(copies.shape, -3, heads // x.shape[-3])).reshape(replaced(x.shape, -3, heads))


@translates("scaled_dot_product_attention")
def attention(
    c: Call,
    query: Term,
    key: Term,
    value: Term,
    mask: Term | None,
    dropout: float,
    is_causal: bool,
    scale: Scalar | None,
    shares_heads: bool,
) -> Term:
    query, key, value = (c.working(each) for each in (query, key, value))
    if scale is None:
        width = query.shape[-1]
        scale = 1 / math.sqrt(max(width, 1)) if isinstance(width, int) else query.like(width).op("rsqrt")
    is_plain = query.rank == key.rank == value.rank == 4 and query.shape[0] == key.shape[0] == value.shape[0]
    if is_causal and is_plain and key.shape[1] == value.shape[1] and query.shape[1] != 1 and not dropout:
        query, scale = (query, scale) if isinstance(scale, float) else (query * query.like(scale), 1.0)
        query, key, value = (each.permute([0, 2, 1, 3]) for each in (query, key, value))
        return query.op("nn.attention", key, value, scale=scale, causal_mask="TopLeft").permute([0, 2, 1, 3])

    # The compiler recognises this form, and with it heads that the model has repeated itself.
    if shares_heads:
        key, value = _shared_among(key, query), _shared_among(value, query)
    query, key = with_same_batches(c, query, key)
    scores = (query @ key.moved(-1, -2)) * query.like(scale)
    if is_causal:
        mask = c.positions(scores, -1) <= c.positions(scores, -2)
    if mask is not None:
        scores, bias = c.operands(scores, scores.like(0).where(mask, -math.inf) if mask.dtype == "bool" else mask)
        scores = scores + bias
    weights = scores.op("nn.softmax")
    if dropout:
        weights = (weights / (1 - dropout)).where(c.graph.uniform(weights.shape, weights.dtype) >= dropout, 0)
    weights, value = with_same_batches(c, weights, value)
    if mask is None or is_causal:
        return weights @ value
    result, peak = c.aligned(weights @ value, bias.reduce("max", [-1]))
    return result.where(peak.ne(-math.inf), 0)  # A query that sees no key.

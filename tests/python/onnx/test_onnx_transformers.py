"""Small seeded versions of the zoo's structures, as each of PyTorch's exporters spells them, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import Fed, Graph, Weights

import relaxc

F32 = np.float32
WIDTH, HEADS, DEPTH = 16, 2, 8
END = 2**63 - 1


class TorchScript:
    """Layers, in the operators that the exporter has for them at opset 17."""

    opset = 17

    def __init__(self):
        self.g, self.w = Graph(self.opset), Weights()

    def size(self, x, axis):
        return self.g.Gather(self.g.Shape(x), axis)

    def shape(self, *extents):
        return self.g.Concat(*(self.g.Unsqueeze(e, [0]) if isinstance(e, str) else [e] for e in extents), axis=0)

    def view(self, x, *extents):
        return self.g.Reshape(x, self.shape(*extents))

    def expand(self, x, *extents):
        g, target = self.g, self.g.Reshape(self.shape(*extents), [-1])
        ones = g.ConstantOfShape(g.Shape(target), value=numpy_helper.from_array(np.int64([1])))
        return g.Expand(x, g.Where(g.Equal(target, g.Mul(ones, -1)), ones, target))

    def number(self, value, like):
        return F32(value)

    def thirds(self, x):
        return self.g.Split(x, [WIDTH] * 3, axis=2, outputs=3)

    def gelu(self, x):
        g = self.g
        return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, F32(2**0.5))), F32(1))), F32(0.5))

    def mean(self, x):
        return self.g.ReduceMean(x, axes=[-1])

    def transposed(self, keys):
        return self.g.Transpose(keys, perm=[0, 1, 3, 2])

    def look_up(self, mask, rows, columns):
        g = self.g
        indices = g.Add(columns, g.Mul(rows, g.Gather(g.Shape(mask), [1])))
        return g.Reshape(g.Reshape(g.Gather(g.Flatten(mask, axis=2), indices), [-1]), g.Shape(indices))

    def pooled(self, x):
        return self.g.Flatten(self.g.GlobalAveragePool(x))

    # The rest is the same in both.

    def linear(self, x, outputs=WIDTH, inputs=WIDTH):
        return self.g.Add(self.w(outputs), self.g.MatMul(x, self.w(inputs, outputs)))

    def layer_norm(self, x):
        return self.g.LayerNormalization(x, self.w(WIDTH, low=0.5, high=1), self.w(WIDTH))

    def rms_norm(self, x):
        g = self.g
        root = g.Sqrt(g.Add(self.mean(g.Pow(x, self.number(2, x))), self.number(1e-6, x)))
        return g.Mul(self.w(WIDTH, low=0.5, high=1), g.Mul(x, g.Reciprocal(root)))

    def heads(self, x):
        return self.g.Transpose(self.view(x, self.size(x, 0), self.size(x, 1), -1, DEPTH), perm=[0, 2, 1, 3])

    def positions(self, tokens, past=0):
        return self.g.Add(self.g.Range(0, self.size(tokens, 1), 1), past)

    def mask(self, tokens, given, past=None):
        """With a `past`, it is causal too."""
        g, batch, length = self.g, self.size(tokens, 0), self.size(tokens, 1)
        total = g.Add(length, past) if past else self.size(given, 1)
        columns = g.Unsqueeze(g.Range(0, total, 1), [0, 1, 2])
        seen = self.look_up(g.Cast(given, to=TensorProto.BOOL), g.Unsqueeze(g.Range(0, batch, 1), [1, 2, 3]), columns)
        if past:
            seen = g.And(g.LessOrEqual(columns, g.Unsqueeze(self.positions(tokens, past), [0, 1, 3])), seen)
        return g.Where(self.expand(seen, batch, -1, length, total), F32(0), F32("-inf"))

    def attend(self, queries, keys, values, bias=None):
        g = self.g
        depth = g.Cast(g.Slice(g.Shape(queries), [-1], [END]), to=TensorProto.FLOAT)
        scale = g.Sqrt(g.Div(F32(1), g.Sqrt(depth)))
        scores = g.MatMul(g.Mul(queries, scale), g.Mul(self.transposed(keys), scale))
        weights = g.Softmax(g.Add(scores, bias) if bias else scores, axis=-1)
        mixed = g.MatMul(g.Where(g.IsNaN(weights), self.number(0, weights), weights), values)
        rows = g.Transpose(mixed, perm=[0, 2, 1, 3])
        return self.linear(self.view(rows, self.size(rows, 0), self.size(rows, 1), -1))

    def attention(self, x, source, bias=None):
        return self.attend(*(self.heads(self.linear(each)) for each in (x, source, source)), bias)

    def feed_forward(self, x):
        return self.g.Add(x, self.linear(self.gelu(self.linear(self.layer_norm(x), 24)), inputs=24))


class Dynamo(TorchScript):
    """As it writes them before its optimiser runs."""

    opset = 20

    def size(self, x, axis):
        return self.g.Squeeze(self.g.Shape(x, start=axis, end=axis + 1))

    def shape(self, *extents):
        return self.g.Concat(*(self.g.Reshape(extent, [-1]) for extent in extents), axis=0)

    def view(self, x, *extents):
        return self.g.Reshape(x, self.g.Cast(self.shape(*extents), to=TensorProto.INT64), allowzero=1)

    def expand(self, x, *extents):
        return self.g.Expand(self.g.Slice(x, [0], [END], [0], [1]), self.g.Abs(self.shape(*extents)))

    def number(self, value, like):
        return self.g.CastLike(self.g.Constant(value_float=float(value)), like)

    def thirds(self, x):
        parts = self.g.SplitToSequence(x, WIDTH, axis=2)
        return [self.g.SequenceAt(parts, i) for i in range(3)]

    def gelu(self, x):
        return self.g.Gelu(x)

    def mean(self, x):
        return self.g.ReduceMean(x, self.g.Reshape([-1], [-1]), noop_with_empty_axes=0)

    def transposed(self, keys):
        g, shape = self.g, self.g.Shape(keys)
        batch, length, depth = (g.Slice(shape, [start], [end]) for start, end in [(-END, -2), (-2, -1), (-1, END)])
        matrices = g.Transpose(g.Reshape(keys, g.Concat([-1], length, depth, axis=0)), perm=[0, 2, 1])
        return g.Reshape(matrices, g.Concat(batch, depth, length, axis=0))

    def look_up(self, mask, rows, columns):
        g, shape = self.g, self.g.Shape(self.g.Max(rows, columns))
        return g.GatherND(mask, g.Concat(*(g.Unsqueeze(g.Expand(x, shape), [-1]) for x in (rows, columns)), axis=-1))

    def pooled(self, x):
        return self.view(self.g.ReduceMean(x, [-1, -2]), self.size(x, 0), -1)


def tokens():
    return Fed("k", "n", dtype="int64", low=0, high=20)


def padding(length):
    """The last sequence of a batch hides its second token."""

    def make(_, sizes):
        mask = np.ones((sizes["k"], sum(sizes[name] for name in length.split(" + "))), "int64")
        mask[-1, 1:2] = 0
        return mask

    mask = Fed("k", length, dtype="int64")
    mask.make = make
    return mask


def cached(b, x, cache):
    return b.g.Concat(b.g.Concat(cache, axis=-2), x, axis=-2)


def bert(b):
    g, ids = b.g, tokens()
    positions = g.Slice(np.arange(32)[None], [0], b.shape(b.size(ids, 1)), [1])
    x = b.layer_norm(g.Add(g.Gather(b.w(20, WIDTH), ids), g.Gather(b.w(32, WIDTH), positions)))
    return b.feed_forward(b.layer_norm(g.Add(b.attention(x, x, b.mask(ids, padding("n"))), x)))


def gpt2(b):
    g, ids, caches = b.g, tokens(), [Fed("k", HEADS, "m", DEPTH) for _ in range(2)]
    past = b.size(caches[0], 2)
    x = g.Add(g.Gather(b.w(20, WIDTH), ids), g.Gather(b.w(32, WIDTH), g.Unsqueeze(b.positions(ids, past), [0])))
    rows = g.Gemm(b.view(b.layer_norm(x), -1, WIDTH), b.w(WIDTH, 3 * WIDTH), b.w(3 * WIDTH))
    queries, *fresh = map(b.heads, b.thirds(b.view(rows, b.size(x, 0), b.size(x, 1), 3 * WIDTH)))
    present = [cached(b, each, cache) for each, cache in zip(fresh, caches, strict=True)]
    x = g.Add(b.attend(queries, *present, b.mask(ids, padding("m + n"), past)), x)
    return [b.linear(b.feed_forward(x), 20), *present]


def llama(b):
    g, ids, caches = b.g, tokens(), [Fed("k", 1, "m", DEPTH) for _ in range(2)]
    past = b.size(caches[0], 2)
    positions = g.Cast(g.Unsqueeze(b.positions(ids, past), [0, 1]), to=TensorProto.FLOAT)
    angles = g.Transpose(g.MatMul(b.expand(b.w(1, DEPTH // 2, 1), 1, -1, 1), positions), perm=[0, 2, 1])
    angles = g.Unsqueeze(g.Concat(angles, angles, axis=-1), [1])

    def rotated(x):
        half = b.shape(g.Div(b.size(x, 3), 2))
        swapped = g.Concat(g.Neg(g.Slice(x, half, [END], [3])), g.Slice(x, [0], half, [3]), axis=-1)
        return g.Add(g.Mul(x, g.Cos(angles)), g.Mul(swapped, g.Sin(angles)))

    def shared(x):
        batch, length = b.size(x, 0), b.size(x, 2)
        return b.view(b.expand(g.Unsqueeze(x, [2]), batch, 1, HEADS, length, DEPTH), batch, HEADS, length, DEPTH)

    x = g.Gather(b.w(20, WIDTH), ids)
    normal = b.rms_norm(x)
    queries, keys, values = (b.heads(b.linear(normal, width)) for width in (WIDTH, DEPTH, DEPTH))
    present = [cached(b, rotated(keys), caches[0]), cached(b, values, caches[1])]
    x = g.Add(x, b.attend(rotated(queries), *map(shared, present), b.mask(ids, padding("m + n"), past)))
    gate = b.linear(b.rms_norm(x))
    return [b.linear(g.Mul(g.Mul(gate, g.Sigmoid(gate)), b.linear(x))), *present]


def t5_decoder(b):
    g, ids, source = b.g, tokens(), Fed("k", "m", WIDTH)
    positions = b.positions(ids)
    distance = g.Neg(g.Min(g.Sub(g.Unsqueeze(positions, [0]), g.Unsqueeze(positions, [1])), 0))
    logarithm = g.Log(g.Div(g.Cast(distance, to=TensorProto.FLOAT), F32(3)))
    far = g.Min(g.Add(g.Cast(g.Mul(logarithm, F32(2.1)), to=TensorProto.INT64), 3), 5)
    bias = g.Transpose(g.Gather(b.w(6, HEADS), g.Where(g.Less(distance, 3), distance, far)), perm=[2, 0, 1])
    x = b.rms_norm(g.Gather(b.w(20, WIDTH), ids))
    x = g.Add(x, b.attention(x, x, g.Unsqueeze(bias, [0])))
    return g.Add(x, b.attention(b.rms_norm(x), source, b.mask(ids, padding("m"))))


def whisper(b):
    g = b.g
    x = b.gelu(g.Conv(Fed("k", 5, 12), b.w(WIDTH, 5, 3), b.w(WIDTH), pads=[1, 1]))
    x = b.gelu(g.Conv(x, b.w(WIDTH, WIDTH, 3), b.w(WIDTH), pads=[1, 1], strides=[2]))
    x = g.Add(g.Transpose(x, perm=[0, 2, 1]), b.w(6, WIDTH))
    source = b.layer_norm(g.Add(x, b.attention(x, x)))
    return b.attention(g.Gather(b.w(20, WIDTH), tokens()), source)


def vit(b):
    g = b.g
    patches = g.Conv(Fed("k", 3, 8, 8), b.w(WIDTH, 3, 4, 4), b.w(WIDTH), strides=[4, 4])
    patches = g.Reshape(patches, g.Concat(g.Slice(g.Shape(patches), [0], [2]), [-1], axis=0))
    first = b.expand(b.w(1, 1, WIDTH), b.size(patches, 0), -1, -1)
    x = g.Add(g.Concat(first, g.Transpose(patches, perm=[0, 2, 1]), axis=1), b.w(1, 5, WIDTH))
    return g.Gemm(g.Gather(b.feed_forward(g.Add(b.attention(x, x), x)), 0, axis=1), b.w(10, WIDTH), b.w(10), transB=1)


def mobilenet(b):
    g = b.g

    def layer(x, channels, inputs, size, **attributes):
        y = g.Conv(x, b.w(channels, inputs, size, size), b.w(channels), pads=[size // 2] * 4, **attributes)
        return g.Clip(y, b.number(0, y), b.number(6, y))

    x = layer(Fed("k", 3, 9, 9), 8, 3, 3, strides=[2, 2])
    x = g.Add(x, g.Conv(layer(layer(x, 24, 8, 1), 24, 1, 3, group=24), b.w(8, 24, 1, 1)))
    return g.Gemm(b.pooled(layer(x, 8, 1, 3, group=8, strides=[2, 2])), b.w(10, 8), b.w(10), transB=1)


@pytest.mark.parametrize("exporter", [TorchScript, Dynamo])
@pytest.mark.parametrize("network", [bert, gpt2, llama, t5_decoder, whisper, vit, mobilenet])
def test_one_compilation_matches_at_every_shape_and_computes_none(network, exporter):
    builder = exporter()
    results = network(builder)
    empty_cache = [(6, 0, 1), (1, 0, 2)] if network in (gpt2, llama) else []
    builder.g.check(results, [(5, 7, 2), (1, 4, 1), (9, 1, 3), *empty_cache], evaluates=False, folds=False)
    text = relaxc._core.import_onnx(builder.g.model(results).SerializeToString()).script()
    assert [each for each in ["tensor_to_shape", "shape_to_tensor", "Select", "extent"] if each in text] == []

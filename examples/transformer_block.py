"""One encoder block of a transformer: 4 heads of 16 features, for any batch size and sequence length.

relaxc reads this file; Python never runs it. Try `relaxc bench examples/transformer_block.py --dim seq=128`.
"""

from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tir as T


@I.ir_module
class TransformerBlock:
    @T.prim_func(private=True)
    def squared_relu(source: T.handle, target: T.handle):
        batch, seq = T.int64(), T.int64()
        X = T.match_buffer(source, (batch, seq, T.int64(256)), "float32")
        Y = T.match_buffer(target, (batch, seq, T.int64(256)), "float32")
        for b, s, f in T.grid(batch, seq, T.int64(256)):
            with T.block("squared_relu"):
                vb, vs, vf = T.axis.remap("SSS", [b, s, f])
                Y[vb, vs, vf] = T.max(X[vb, vs, vf], T.float32(0)) * X[vb, vs, vf]

    @R.function
    def main(
        x: R.Tensor(("batch", "seq", 64), "float32"),
        w_query: R.Tensor((64, 64), "float32"),
        w_key: R.Tensor((64, 64), "float32"),
        w_value: R.Tensor((64, 64), "float32"),
        w_out: R.Tensor((64, 64), "float32"),
        w_up: R.Tensor((64, 256), "float32"),
        b_up: R.Tensor((256,), "float32"),
        w_down: R.Tensor((256, 64), "float32"),
        gamma: R.Tensor((64,), "float32"),
        beta: R.Tensor((64,), "float32"),
    ) -> R.Tensor(("batch", "seq", 64), "float32"):
        batch, seq = T.int64(), T.int64()
        cls = TransformerBlock
        with R.dataflow():
            query = R.permute_dims(R.reshape(R.matmul(x, w_query), (batch, seq, 4, 16)), [0, 2, 1, 3])
            key = R.permute_dims(R.reshape(R.matmul(x, w_key), (batch, seq, 4, 16)), [0, 2, 3, 1])
            value = R.permute_dims(R.reshape(R.matmul(x, w_value), (batch, seq, 4, 16)), [0, 2, 1, 3])
            weights = R.nn.softmax(R.matmul(query, key) * R.const(0.25))
            heads = R.reshape(R.permute_dims(R.matmul(weights, value), [0, 2, 1, 3]), (batch, seq, 64))
            attended = R.nn.layer_norm(R.matmul(heads, w_out) + x, gamma, beta, axes=-1)

            hidden = R.call_tir(
                cls.squared_relu, (R.matmul(attended, w_up) + b_up,), out_sinfo=R.Tensor((batch, seq, 256), "float32")
            )
            out = R.nn.layer_norm(R.matmul(hidden, w_down) + attended, gamma, beta, axes=-1)
            R.output(out)
        return out

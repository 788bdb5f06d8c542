"""Small models as folders of ONNX Runtime GenAI's, in the operators that its builder uses."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from reference_decoder import head_width, rotation, scaling_of, window_of

MICROSOFT = "com.microsoft"


class Graph:
    """With `in_four_bits`, it rounds the matrices in `weights` as it goes."""

    def __init__(self, weights, in_four_bits):
        self.weights, self.in_four_bits = weights, in_four_bits
        self.nodes, self.initializers = [], []

    def constant(self, value, dtype="float32"):
        self.initializers.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def op(self, kind, *inputs, outputs=None, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, outputs or [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x, name, **options):
        matrix = self.weights[name + ".weight"]
        if not self.in_four_bits:
            return self.op("MatMul", x, self.constant(matrix.T), **options)
        rows, columns = matrix.shape
        blocks = matrix.reshape(rows, -1, 32)
        scales = np.abs(blocks).max(axis=-1, keepdims=True) / 7
        self.weights[name + ".weight"] = (np.rint(blocks / scales) * scales).reshape(matrix.shape)
        codes = (np.rint(blocks / scales) + 8).astype("uint8")
        stored = self.constant(codes[..., ::2] | codes[..., 1::2] << 4, "uint8"), self.constant(scales[..., 0])
        options |= {"K": columns, "N": rows, "bits": 4, "block_size": 32, "accuracy_level": 4}
        return self.op("MatMulNBits", x, *stored, domain=MICROSOFT, **options)

    def norm(self, x, name, epsilon):
        return self.op(
            "SimplifiedLayerNormalization", x, self.constant(self.weights[name + ".weight"]), epsilon=epsilon
        )


def _tables(graph, config, total):
    """The cosines and sines. LongRoPE has two sets, and a branch between them."""

    def tables(length):
        frequencies, magnitude = rotation(config, length)
        angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
        return [np.float32(function(angles) * magnitude) for function in (np.cos, np.sin)]

    if scaling_of(config) != "longrope":
        return [graph.constant(table) for table in tables(1)]

    def branch(name, length):
        names = [f"{name}_cos", f"{name}_sin"]
        values = map(numpy_helper.from_array, tables(length))
        nodes = [helper.make_node("Constant", [], [n], value=v) for n, v in zip(names, values, strict=True)]
        return helper.make_graph(
            nodes, name, [], [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names]
        )

    original = config["original_max_position_embeddings"]
    is_long = graph.op("Greater", total, graph.op("Constant", value=numpy_helper.from_array(np.int64(original))))
    graph.op(
        "If", is_long, outputs=["cos", "sin"], then_branch=branch("long", original + 1), else_branch=branch("short", 1)
    )
    return ["cos", "sin"]


def _decoder(graph, config, prunes_head):
    one, epsilon = graph.constant([1], "int64"), config["rms_norm_eps"]
    last = graph.op("Sub", graph.op("ReduceSum", "attention_mask", one, keepdims=0), one)
    total = graph.op("Gather", graph.op("Shape", "attention_mask"), graph.constant(1, "int64"))
    lengths = [graph.op("Cast", each, to=TensorProto.INT32) for each in (last, total)]
    tables = _tables(graph, config, total)
    x = graph.op("Gather", graph.constant(graph.weights["model.embed_tokens.weight"]), "input_ids")
    for layer in range(config["num_hidden_layers"]):
        at = f"model.layers.{layer}."
        y = graph.op(
            "GroupQueryAttention",
            graph.linear(graph.norm(x, at + "input_layernorm", epsilon), at + "self_attn.qkv_proj"),
            *["", "", f"past_key_values.{layer}.key", f"past_key_values.{layer}.value", *lengths, *tables],
            outputs=[f"attention.{layer}", f"present.{layer}.key", f"present.{layer}.value"],
            domain=MICROSOFT,
            num_heads=config["num_attention_heads"],
            kv_num_heads=config["num_key_value_heads"],
            local_window_size=window_of(config, layer) or -1,
            sliding_window_cache=int(bool(window_of(config, layer))),
            do_rotary=1,
        )
        x = graph.op("Add", x, graph.linear(y, at + "self_attn.o_proj"))
        y = graph.linear(graph.norm(x, at + "post_attention_layernorm", epsilon), at + "mlp.gate_up_proj")
        gate, up = halves = [f"gate.{layer}", f"up.{layer}"]
        graph.op("Split", y, outputs=halves, axis=-1, num_outputs=2)
        y = graph.op("Mul", graph.op("Mul", gate, graph.op("Sigmoid", gate)), up)
        x = graph.op("Add", x, graph.linear(y, at + "mlp.down_proj"))
    x = graph.norm(x, "model.norm", epsilon)
    if prunes_head:
        x = graph.op("Unsqueeze", graph.op("Gather", x, graph.constant(-1, "int64"), axis=1), one)
    graph.linear(x, "lm_head", outputs=["logits"])


def settings_of(config):
    decoder = {
        name: config[name]
        for name in ("hidden_size", "num_attention_heads", "num_hidden_layers", "num_key_value_heads")
    }
    decoder |= {"filename": "model.onnx", "head_size": head_width(config), "session_options": {"provider_options": []}}
    decoder["inputs"] = {"input_ids": "input_ids", "attention_mask": "attention_mask"}
    decoder["outputs"] = {"logits": "logits"}
    for kind in ("key", "value"):
        decoder["inputs"][f"past_{kind}_names"] = f"past_key_values.%d.{kind}"
        decoder["outputs"][f"present_{kind}_names"] = f"present.%d.{kind}"
    model = {"context_length": config["max_position_embeddings"], "vocab_size": config["vocab_size"]}
    return {"model": {**model, "type": "phi3", "bos_token_id": 1, "eos_token_id": 2, "decoder": decoder}, "search": {}}


def write_genai(folder, config, weights, *, in_four_bits=False, prunes_head=False):
    """Of a Phi-3. Gives the weights as they are stored."""
    graph = Graph(dict(weights), in_four_bits)
    _decoder(graph, config, prunes_head)
    typed = helper.make_tensor_value_info
    inputs = [
        typed("input_ids", TensorProto.INT64, ["b", "n"]),
        typed("attention_mask", TensorProto.INT64, ["b", "all"]),
    ]
    outputs = [typed("logits", TensorProto.FLOAT, ["b", 1 if prunes_head else "n", config["vocab_size"]])]
    heads, width = config["num_key_value_heads"], head_width(config)
    for name in (f"{layer}.{kind}" for layer in range(config["num_hidden_layers"]) for kind in ("key", "value")):
        inputs.append(typed(f"past_key_values.{name}", TensorProto.FLOAT, ["b", heads, "past", width]))
        outputs.append(typed(f"present.{name}", TensorProto.FLOAT, ["b", heads, "all", width]))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)],
    )
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    (folder / "genai_config.json").write_text(json.dumps(settings_of(config)))
    return graph.weights

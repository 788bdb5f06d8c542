"""How the time to compile follows the length of a chain of layers, each of which changes a symbolic extent."""

import statistics
import time

import onnx.parser

import relaxc

LENGTHS = [10, 30, 100]
ROUNDS = 3
NUMBERS = "int64[1] one = {1}, int64[1] last = {-1}, int64[1] axis = {0}, int64[1] two = {2}"
VECTOR = f"(float[n] x0) => (float[m] y) <{NUMBERS}>"
IMAGE = "(float[b,8,h,w] x0, float[8,8,3,3] k) => (float[b,8,i,j] y)"
CHAINS = {
    "x[1:-1]": (VECTOR, "Slice({x}, one, last)"),
    "x[1:-1:2]": (VECTOR, "Slice({x}, one, last, axis, two)"),
    "stride 2, padded by 1": (IMAGE, "Conv<strides=[2,2], pads=[1,1,1,1]>({x}, k)"),
    "stride 2, SAME_UPPER": (IMAGE, 'Conv<strides=[2,2], auto_pad="SAME_UPPER">({x}, k)'),
}


def chain(signature: str, step: str, length: int) -> bytes:
    steps = " ".join(f"x{i + 1} = {step.format(x=f'x{i}')}" for i in range(length))
    text = f'<ir_version: 10, opset_import: ["" : 18]> g {signature} {{ {steps} y = Identity(x{length}) }}'
    return onnx.parser.parse_model(text).SerializeToString()


def processor_seconds(model: bytes) -> float:
    start = time.process_time()
    relaxc.compile(model)
    return time.process_time() - start


def main() -> None:
    print(f"{'ms for each layer':24}" + "".join(f"{length:8}" for length in LENGTHS))
    for name, (signature, step) in CHAINS.items():
        print(f"{name:24}", end="")
        for length in LENGTHS:
            seconds = statistics.median(processor_seconds(chain(signature, step, length)) for _ in range(ROUNDS))
            print(f"{seconds / length * 1000:8.1f}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()

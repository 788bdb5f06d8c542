"""Times what does not depend on a model: importing the package, and calling a function of one operator."""

import statistics
import subprocess
import sys
import timeit

import numpy as np
import onnx.parser
import onnxruntime

import relaxc

MODEL = '<ir_version: 8, opset_import: ["": 17]> relu (float[N] x) => (float[N] y) { y = Relu(x) }'
IMPORT = "import time; start = time.perf_counter(); import relaxc; print(time.perf_counter() - start)"
CALLS = 2000


def main() -> None:
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(9)]
    print(f"import relaxc: {statistics.median(imports) * 1e3:.0f} ms")

    model, x = onnx.parser.parse_model(MODEL).SerializeToString(), np.linspace(-1, 1, 16, dtype=np.float32)
    executable = relaxc.compile(model)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(executable(x).numpy(), session.run(None, {"x": x})[0])
    calls = [lambda: executable(x), lambda: np.from_dlpack(executable(x)), lambda: session.run(None, {"x": x})]
    turns = [[timeit.timeit(call, number=CALLS) / CALLS * 1e6 for call in calls] for _ in range(21)]
    alone, with_numpy, peer = (statistics.median(times) for times in zip(*turns, strict=True))
    print(f"one operator: {alone:.1f} µs a call, {with_numpy:.1f} µs as a NumPy array; ONNX Runtime: {peer:.1f} µs")


if __name__ == "__main__":
    main()

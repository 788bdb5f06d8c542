"""Ctrl-C and cancellation. The work here would take for ever, or hours, so a test that ends has stopped it."""

import faulthandler
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest
from support import assert_close, build, parse, raises, random

import relaxc

# Each takes `n` steps or more, and leaves 1 in `out`.
KERNELS = {
    "while": """
        i = T.decl_buffer((1,), "int64")
        i[0] = T.int64(0)
        while i[0] < n:
            i[0] = i[0] + 1
            out[0] = T.cos(out[0] * T.float32(0))
        """,
    "serial": """
        for i in T.serial(n):
            out[0] = T.cos(out[0] * T.float32(0))
        """,
    "short loops in a long one": """
        for i in T.serial(n):
            for j in T.serial(T.min(n, 2)):
                out[0] = T.cos(out[0] * T.float32(0))
        """,
    "break": """
        for i in T.serial(n):
            for j in T.serial(n):
                out[0] = T.cos(out[0] * T.float32(0))
                if out[0] > T.float32(0):
                    break
        """,
    "only the last task is long": """
        for task in T.parallel(2):
            for i in T.serial(1 + n * task):
                out[task] = T.cos(out[task] * T.float32(0))
        """,
}

# It makes 2^n calls, and launches no loop.
RECURSION = """
    @I.ir_module
    class Module:
        @R.function
        def main(n: R.Tensor((), "int64")) -> R.Tensor((), "int64"):
            if n > R.const(0, "int64"):
                less = n - R.const(1, "int64")
                leaves = Module.main(less) + Module.main(n - R.const(2, "int64") + R.const(1, "int64"))
            else:
                leaves = R.const(1, "int64")
            return leaves
    """

HALVING = """
    <ir_version: 10, opset_import: ["": 21]>
    g (float x) => (float y) <bool yes = {1}, float one = {1}, float half = {0.5}> {
        y = Loop(, yes, x) <body = b (int64 i, bool c, float s) => (bool more, float t) {
            t = Mul(s, half)
            more = Greater(t, one)
        }>
    }
    """


def kernel(name):
    return parse(f"""
    @T.prim_func
    def main(n: T.int64, out: T.Buffer((2,), "float32")):{KERNELS[name]}
    """)


def press_ctrl_c(function, *args, **kwargs):
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            function(*args, **kwargs)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)


def cancel(function, *args, **kwargs):
    cancellation = relaxc.Cancellation()
    threading.Timer(0.2, cancellation.cancel).start()
    with raises("cancelled", "was cancelled"):
        cancellation.run(function, *args, **kwargs)


@pytest.fixture(params=[press_ctrl_c, cancel])
def stop(request):
    return request.param


@pytest.fixture(autouse=True)
def ends_the_process_if_stuck():
    faulthandler.dump_traceback_later(120, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("run", [lambda module: relaxc.compile(module, threads=2), relaxc.evaluate])
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_stops_and_can_run_again(stop, name, run):
    function = run(kernel(name))
    stop(function, 2**60, np.zeros(2, "float32"))
    out = np.zeros(2, "float32")
    function(3, out)
    assert out[0] == 1


@pytest.mark.parametrize("run", [relaxc.compile, relaxc.evaluate])
def test_recursion_stops_and_can_run_again(stop, run):
    function = run(parse(RECURSION))
    stop(function, 60)
    assert function(4).numpy() == 16


def test_a_scheduled_kernel_stops_and_can_run_again(stop):
    text = """
        @R.function
        def main(x: R.Tensor((1, 1, "n"), "float32"), w: R.Tensor((1, 1, "k"), "float32")):
            return R.nn.conv1d(x, w)
        """
    function = build(text, threads=2)
    stop(function, np.zeros((1, 1, 2**24), "float32"), np.zeros((1, 1, 2**23), "float32"))
    x, w = random(1, 1, 40), random(1, 1, 5)
    assert_close(function(x, w), np.correlate(x[0, 0], w[0, 0])[None, None])


def test_a_loop_that_runs_in_stretches_makes_each_iteration_once():
    function = build("""
        @T.prim_func
        def main(n: T.int64, total: T.Buffer((1,), "int64")):
            for i in T.serial(n):
                total[0] = total[0] + i
        """)
    for n in [0, 1, 2**23, 3 * 2**23 + 1]:
        total = np.zeros(1, "int64")
        function(n, total)
        assert total[0] == n * (n - 1) // 2


def test_a_session_stops_and_can_run_again(stop):
    session = relaxc.InferenceSession(onnx.parser.parse_model(HALVING).SerializeToString())
    stop(session.run, None, {"x": np.float32("inf")})
    assert session.run(None, {"x": np.float32(12)}) == [0.75]


def test_terminate_stops_the_runs_that_have_those_options_until_it_is_cleared():
    session = relaxc.InferenceSession(onnx.parser.parse_model(HALVING).SerializeToString())
    options = relaxc.RunOptions()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, {"x": np.float32("inf")}, options) for _ in range(2)]
        threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    assert [run.exception().code for run in runs] == ["cancelled"] * 2
    assert options.terminate
    assert session.run(None, {"x": np.float32(12)}) == [0.75]
    options.terminate = False
    assert session.run(None, {"x": np.float32(12)}, options) == [0.75]


def test_a_handler_that_raises_nothing_runs_during_a_call():
    function, cancellation = relaxc.compile(kernel("while")), relaxc.Cancellation()
    earlier = signal.signal(signal.SIGUSR1, lambda *_: cancellation.cancel())
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        with raises("cancelled", ""):
            cancellation.run(function, 2**60, np.zeros(2, "float32"))
    finally:
        signal.signal(signal.SIGUSR1, earlier)


def test_a_compilation_stops_and_the_next_one_works(stop):
    # The one kernel is long enough to keep LLVM busy for minutes.
    steps = "".join(f"\n        a[{i % 7}] = T.erf(T.tanh(a[{i % 5}]) + T.exp(a[{i % 3}]))" for i in range(3000))
    module = parse(f"""
    @T.prim_func
    def main(a: T.Buffer((7,), "float32")):{steps}
    """)
    stop(relaxc.compile, module)
    assert relaxc.compile(parse(RECURSION))(2).numpy() == 4


def test_waiting_for_a_model_from_a_pipe_stops(stop):
    reader, writer = os.pipe()
    with open(reader), open(writer):
        stop(relaxc.compile, f"/proc/self/fd/{reader}")

"""Compares relaxc with ONNX Runtime on one case, in a process that may crash."""

import multiprocessing
import time

import numpy as np
from fences import SIDES, fenced, fences
from onnx.reference import ReferenceEvaluator

import relaxc

from .cases import generate
from .models import F16, F64, node_session, ort_session, reads

SECONDS_PER_CASE = 300  # Only a hang takes this long, even under a sanitizer.
FAILURES = ("wrong", "crash", "hang", "refused")
COPIES = (
    "Identity Transpose Reshape Flatten Squeeze Unsqueeze Slice Split Concat Pad Gather Tile Expand Where Floor Round"
)


def differs(actual, expected, tolerance, slack=0.0):
    """How two arrays differ, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    a, b = actual.astype(F64), expected.astype(F64)
    ordinary = np.abs(b[np.abs(b) < 1e4]).max(initial=0.1)
    room = slack + tolerance * np.maximum(np.abs(np.nan_to_num(b, posinf=0, neginf=0)), ordinary) * (
        actual.dtype.kind == "f"
    )
    # Large integers can differ by less than float64 shows.
    is_close = (np.abs(a - b) <= room) & (room > 0) | np.isinf(room)
    is_bad = ~((actual == expected) | (np.isnan(a) & np.isnan(b)) | is_close)
    if not is_bad.any():
        return None
    at = tuple(int(i) for i in np.argwhere(is_bad)[0])
    return f"differs in {is_bad.sum()} of {list(a.shape)}: at {at} it is {actual[at]}, not {expected[at]}"


def instability(case, point, name, wanted):
    """How far rounding errors in the intermediates can move each element of an output from `wanted`."""
    rng, base = np.random.default_rng(0), case.values[point]
    spread = np.zeros(base[name].shape)
    sessions = [node_session(node, {n: base[n] for n in reads(node)}) for node in case.nodes]
    for _ in range(8):
        values = dict(base)
        for node, session in zip(case.nodes, sessions, strict=True):
            for output, y in zip(node.output, session.run(None, {n: values[n] for n in reads(node)}), strict=True):
                if y.dtype.kind == "f" and node.op_type not in COPIES.split():
                    typical = np.abs(y[np.abs(y) < 1e3].astype(F64)).max(initial=0) * (y != 0) / 4
                    noise = rng.uniform(-1, 1, y.shape) * (np.abs(y) + typical) * (1e-3 if y.dtype == F16 else 2e-6)
                    y = np.where(np.abs(y) < 6e4, y + noise, y).astype(y.dtype)
                values[output] = y
        a, b = values[name].astype(F64), wanted.astype(F64)
        spread = np.maximum(
            spread, np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(abs(a - b), nan=np.inf))
        )
    return spread


def verdict(case, point, name, actual, wanted, tolerance):
    """Whose fault it is that an output is not ONNX Runtime's."""
    is_alike = actual.shape == wanted.shape
    if is_alike and not differs(actual, wanted, tolerance, 4 * instability(case, point, name, wanted)):
        return "unstable"
    try:
        [second] = ReferenceEvaluator(case.model).run([name], case.feeds[point])
    except Exception:
        return "wrong"
    return "wrong" if differs(actual, np.asarray(second), tolerance) else "disputed"


def judge(case, target, enter):
    """The outcome, a description, and the point and the output at fault. `enter` is told whose code is about to run."""
    enter("oracle")
    try:
        session = ort_session(case.model)
        expected = [session.run(None, feed) for feed in case.feeds]
    except Exception as error:
        return "skipped", str(error), None, None
    enter("relaxc")
    try:
        run = relaxc.compile(case.model.SerializeToString(), target=target, threads=2)
    except relaxc.Error as error:
        return "refused", f"compiling: {error}", None, None
    tolerance = 1e-2 if any(x.dtype == F16 for x in case.values[0].values()) else 1e-4
    outcome = "ok", "", None, None
    for point, feed in enumerate(case.feeds):
        shapes = " ".join(f"{name}{list(x.shape)}" for name, x in feed.items())
        side = SIDES[point % 2]
        given = {name: fenced(x, side) for name, x in feed.items()}
        enter("relaxc")
        try:
            with fences(side):
                result = run(**given)
        except relaxc.Error as error:
            outcome = "refused", f"at {shapes}: {error}", point, None
            continue
        if any(differs(given[name], feed[name], 0) for name in feed):
            return "wrong", f"at {shapes}: an input was overwritten", point, None
        enter("oracle")
        results = [y.numpy() for y in (result if len(case.outputs) > 1 else [result])]
        for name, actual, wanted in zip(case.outputs, results, expected[point], strict=True):
            if not (how := differs(actual, wanted, tolerance)):
                continue
            kind = verdict(case, point, name, actual, wanted, tolerance)
            if kind == "wrong" or outcome[0] == "ok":
                outcome = kind, f"at {shapes}: {name} {how}", point, name
            if kind == "wrong":
                return outcome
    return outcome


def in_child(work):
    """What `work(enter)` gives in a child process, or an outcome that says how the child died."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(work(sender.send)))
    child.start()
    sender.close()
    stage, deadline, result = "generator", time.monotonic() + SECONDS_PER_CASE, None
    try:
        while result is None and receiver.poll(max(deadline - time.monotonic(), 0)):
            message = receiver.recv()
            stage, result = (message, None) if isinstance(message, str) else (stage, message)
        kind = "hang"
    except EOFError:
        kind = "crash"
        child.join()
    child.kill()
    child.join()
    return result or (
        kind if stage == "relaxc" else "skipped",
        f"{kind} in {stage}, status {child.exitcode}",
        None,
        None,
    )


def try_seed(seed, target):
    return in_child(lambda enter: judge(generate(seed), target, enter))

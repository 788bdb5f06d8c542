"""`tir.Schedule`: what each primitive does, what it refuses, and that none changes a result."""

import random as choices

import numpy as np
import pytest
from support import assert_close, parse, raises, random

import relaxc
from relaxc import tir

DENSE = """
    @T.prim_func
    def main(A: T.Buffer((12, 10), "float32"), B: T.Buffer((10, 14), "float32"), C: T.Buffer((12, 14), "float32")):
        S = T.alloc_buffer((12, 10))
        Y = T.alloc_buffer((12, 14))
        Z = T.alloc_buffer((12, 14))
        for i, k in T.grid(12, 10):
            with T.block("S"):
                vi, vk = T.axis.remap("SS", [i, k])
                S[vi, vk] = A[vi, vk] * 2.0
        for i, j, k in T.grid(12, 14, 10):
            with T.block("Y"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    Y[vi, vj] = 0.0
                Y[vi, vj] = Y[vi, vj] + S[vi, vk] * B[vk, vj]
        for i, j in T.grid(12, 14):
            with T.block("Z"):
                vi, vj = T.axis.remap("SS", [i, j])
                Z[vi, vj] = Y[vi, vj] + 1.0
        for i, j in T.grid(12, 14):
            with T.block("C"):
                vi, vj = T.axis.remap("SS", [i, j])
                C[vi, vj] = T.max(Z[vi, vj], 0.0)
    """
BLUR = """
    @T.prim_func
    def main(a: T.handle, c: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, 11))
        C = T.match_buffer(c, (n, 7))
        H = T.alloc_buffer((n, 9))
        M = T.alloc_buffer((n,))
        for i, j in T.grid(n, 9):
            with T.block("H"):
                vi, vj = T.axis.remap("SS", [i, j])
                H[vi, vj] = A[vi, vj] + A[vi, vj + 2]
        for i, j in T.grid(n, 9):
            with T.block("M"):
                vi, vj = T.axis.remap("SR", [i, j])
                with T.init():
                    M[vi] = -100.0
                M[vi] = T.max(M[vi], H[vi, vj])
        for i, j in T.grid(n, 7):
            with T.block("C"):
                vi, vj = T.axis.remap("SS", [i, j])
                C[vi, vj] = H[vi, vj] * H[vi, vj + 2] - M[vi]
    """
# Each element needs the one above and to the right, and the buffers are used more than once.
WAVE = """
    @T.prim_func
    def main(A: T.Buffer((9, 9), "float32"), C: T.Buffer((8, 8), "float32")):
        for i, j in T.grid(8, 8):
            with T.block("A"):
                vi, vj = T.axis.remap("SS", [i, j])
                A[vi + 1, vj] = A[vi, vj + 1] * 0.5 + A[vi + 1, vj]
        for i, j in T.grid(8, 8):
            with T.block("C"):
                vi, vj = T.axis.remap("SS", [i, j])
                C[vi, vj] = A[vj, vi]
        for i, j in T.grid(8, 8):
            with T.block("D"):
                vi, vj = T.axis.remap("SS", [i, j])
                A[vi, vj] = C[vi, 7 - vj] + 1.0
    """
SHAPES = {DENSE: [(12, 10), (10, 14), (12, 14)], BLUR: [(13, 11), (13, 7)], WAVE: [(9, 9), (8, 8)]}


def results_of(run, text):
    arrays = [random(*shape) for shape in SHAPES[text]]
    run(*arrays)
    return np.concatenate([each.ravel() for each in arrays])


def assert_means_the_same(schedule, text, compiles=True):
    module = schedule.mod
    assert relaxc.relax.analysis.well_formed(module)
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script()), module)
    expected = results_of(relaxc.evaluate(parse(text)), text)
    for run in [relaxc.evaluate(module), *[relaxc.compile(module, threads=2)] * compiles]:
        np.testing.assert_allclose(results_of(run, text), expected, 1e-5, 1e-5, err_msg=str(schedule.trace))


def extents(schedule, block):
    return [int(schedule.get(loop).extent) for loop in schedule.get_loops(block)]


def block_names(schedule):
    return [
        line.split('"')[1] for line in schedule.mod.script().splitlines() if "T.block(" in line and "root" not in line
    ]


def tiled():
    schedule = tir.Schedule(parse(DENSE))
    schedule.compute_inline("S")
    schedule.reverse_compute_inline("C")
    i, j, k = schedule.get_loops(block := schedule.get_block("Y"))
    outer, inner = schedule.split(j, [None, 4])
    schedule.reorder(outer, k, inner)
    schedule.reverse_compute_at("Z", outer)
    schedule.parallel(i)
    schedule.vectorize(inner)
    schedule.decompose_reduction(block, k)
    assert schedule.get(block).init is None
    return schedule


def test_a_tiled_product():
    schedule = tiled()
    assert block_names(schedule) == ["Y_init", "Y_update", "Z"]
    assert extents(schedule, "Y_update") == [12, 4, 10, 4]
    assert_means_the_same(schedule, DENSE)
    a, b, c = (random(*shape) for shape in SHAPES[DENSE])
    tir.build(schedule.mod)(a, b, c)
    np.testing.assert_allclose(c, np.maximum(2 * a @ b + 1, 0), 1e-5, 1e-5)


def test_the_compiler_keeps_the_loops():
    text = relaxc.relax.transform.ScheduleKernels()(tiled().mod).script()
    loops = [line.strip() for line in text.splitlines() if line.strip().startswith("for ")]
    assert loops == ["for i in T.parallel(12):", "for j_0 in range(4):", "for k in range(10):", "for ax0 in range(4):"]
    assert "T.Ramp(j_0 * 4, 1, 4)" in text


def test_a_trace_replays_and_prints_as_python():
    schedule, again = tiled(), tir.Schedule(parse(DENSE))
    schedule.trace.apply_to_schedule(again)
    relaxc.ir.assert_structural_equal(again.mod, schedule.mod)
    names = {"tir": tir}
    exec(str(schedule.trace), names)
    names["apply_trace"](again := tir.Schedule(parse(DENSE)))
    relaxc.ir.assert_structural_equal(again.mod, schedule.mod)


def test_compute_at_computes_only_what_an_iteration_reads():
    schedule = tir.Schedule(parse(DENSE))
    schedule.compute_at("S", schedule.split(schedule.get_loops("Y")[0], [None, 4])[0])
    assert extents(schedule, "S") == [3, 4, 10]
    assert_means_the_same(schedule, DENSE)


def test_rfactor_and_caches():
    schedule = tir.Schedule(parse(DENSE))
    outer, _ = schedule.split(schedule.get_loops("Y")[2], [2, None])
    partial = schedule.rfactor(outer, 0)
    assert [*map(int, schedule.get(partial).writes[0].buffer.shape)] == [2, 12, 14]
    assert schedule.get(schedule.cache_read(partial, "B", "local")).writes[0].buffer.scope() == "local"
    assert schedule.get(schedule.cache_write("C", 0, "global")).writes[0].buffer.name == "C"
    assert_means_the_same(schedule, DENSE)


def test_transform_layout_of_a_parameter_changes_the_signature():
    schedule = tir.Schedule(parse(DENSE))
    schedule.transform_layout("C", ("write", 0), lambda i, j: (j // 4, i, j % 4), pad_value=-1)
    a, b, c = random(12, 10), random(10, 14), relaxc.runtime.empty((4, 12, 4), "float32")
    relaxc.compile(schedule.mod)(a, b, c)
    padded = np.pad(np.maximum(2 * a @ b + 1, 0), [(0, 0), (0, 2)], constant_values=-1)
    assert_close(c, padded.reshape(12, 4, 4).transpose(1, 0, 2))


@pytest.mark.parametrize(
    ("text", "step", "message"),
    [
        (DENSE, lambda s: s.parallel(s.get_loops("Y")[2]), "`Y`"),
        (DENSE, lambda s: s.compute_inline("Y"), "reduc"),
        (DENSE, lambda s: s.compute_inline("C"), "`C`"),
        (DENSE, lambda s: s.split(s.get_loops("Y")[0], [2, 3]), "12"),
        (DENSE, lambda s: s.fuse(*s.get_loops("Y")[::2]), "`i`"),
        (DENSE, lambda s: s.reverse_compute_at("Z", s.get_loops("Y")[2]), "`Y`"),
        (DENSE, lambda s: s.transform_layout("Y", ("write", 0), lambda i, j: (i + j,)), "one"),
        (DENSE, lambda s: s.get_block("W"), "no block `W`"),
        (BLUR, lambda s: s.compute_at("H", s.get_loops("C")[1]), "`M`"),
        (WAVE, lambda s: s.reorder(*s.get_loops("A")[::-1]), "`A`"),
        (WAVE, lambda s: s.parallel(s.get_loops("A")[0]), "`A`"),
        (WAVE, lambda s: s.reverse_compute_at("D", s.get_loops("C")[0]), "`A`"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(text, step, message):
    schedule = tir.Schedule(parse(text))
    before = schedule.mod
    with raises("invalid-schedule", message) as caught:
        step(schedule)
    assert isinstance(caught.value, tir.ScheduleError)
    relaxc.ir.assert_structural_equal(schedule.mod, before)


def test_finding_blocks():
    schedule = tir.Schedule(parse(BLUR))

    def names(blocks):
        return [schedule.get(block).name_hint for block in blocks]

    assert names(schedule.get_child_blocks(schedule.get_block("root"))) == ["H", "M", "C"]
    assert names(schedule.get_child_blocks(schedule.get_loops("M")[0])) == ["M"]
    assert (names(schedule.get_consumers("H")), names(schedule.get_producers("M"))) == (["M", "C"], ["H"])


def test_a_bare_function_is_main_and_builds_under_its_own_name():
    schedule = tir.Schedule(parse(DENSE.replace("def main", "def dense")))
    assert "main" in schedule.mod
    expected = results_of(relaxc.evaluate(parse(DENSE)), DENSE)
    np.testing.assert_allclose(results_of(tir.build(schedule.mod)["dense"], DENSE), expected, 1e-5, 1e-5)


def test_a_layout_that_others_rely_on_stays():
    schedule = tir.Schedule(
        parse("""
        @I.ir_module
        class Module:
            @T.prim_func
            def copy(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32")):
                with T.block("outer"):
                    S = T.match_buffer(A[0:4, 0:4], (4, 4))
                    for i, j in T.grid(4, 4):
                        with T.block("B"):
                            vi, vj = T.axis.remap("SS", [i, j])
                            B[vi, vj] = S[vi, vj]

            @R.function
            def main(x: R.Tensor((4, 4), "float32")):
                return R.call_tir(Module.copy, (x,), R.Tensor((4, 4), "float32"))
        """)
    )
    for buffer, message in [("B", "`main` calls `copy`"), ("S", "a part of another")]:
        with raises("invalid-schedule", message):
            schedule.transform_layout("B", buffer, lambda i, j: (j, i))


def random_steps(schedule, rng):
    block, other = (rng.choice(block_names(schedule)) for _ in range(2))
    loops, elsewhere = schedule.get_loops(block), schedule.get_loops(other)
    if not loops or not elsewhere:
        return {}
    loop, target, start = rng.choice(loops), rng.choice(elsewhere), rng.randrange(len(loops))
    written = schedule.get(schedule.get_block(block)).writes[0].buffer
    steps = {
        "split": [loop, rng.sample([None, rng.randint(1, 5)], 2)],
        "fuse": loops[start : start + 2],
        "reorder": rng.sample(loops, rng.randint(1, len(loops))),
        "rfactor": [loop, 0],
        "decompose_reduction": [block, loop],
        "cache_read": [block, 0, "local"],
        "cache_write": [block, 0, "local"],
    }
    steps |= {name: [loop] for name in ("parallel", "vectorize", "unroll")}
    steps |= {name: [block] for name in ("compute_inline", "reverse_compute_inline")}
    steps |= {name: [block, target] for name in ("compute_at", "reverse_compute_at")}
    if written.name not in ("A", "C") and written.shape:
        steps["transform_layout"] = [block, ("write", 0), lambda *i: (i[-1] // 4, *i[:-1], i[-1] % 4)]
    return steps


@pytest.mark.parametrize("text", SHAPES, ids=["dense", "blur", "wave"])
def test_random_primitives_keep_the_meaning(text, seeds=range(40)):
    applied = set()
    for seed in seeds:
        schedule, rng = tir.Schedule(parse(text)), choices.Random(seed)
        for _ in range(14):
            for name, arguments in rng.sample(steps := list(random_steps(schedule, rng).items()), min(len(steps), 4)):
                try:
                    getattr(schedule, name)(*arguments)
                except tir.ScheduleError:
                    continue
                applied.add(name)
                break
        assert_means_the_same(schedule, text, compiles=seed % 5 == 0)
    assert len(applied) >= (15 if text == DENSE else 8)

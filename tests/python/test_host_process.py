"""What relaxc owes to the process that it runs in. Each test has a process of its own."""

import os
import shutil
import textwrap

import pytest
from support import ROOT, build, run_python

UNARY = """
    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return R.{}(x)
    """

PRELUDE = f"""
import ctypes, os, resource, signal, sys
import relaxc
module = relaxc.script.from_source(open({str(ROOT / "examples/transformer_block.py")!r}).read())
"""


def printed_by(script, *args):
    done = run_python("-c", PRELUDE + textwrap.dedent(script), *args)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_compiling_leaves_signals_and_descriptors_as_they_were():
    script = """
        def action(number):
            found = (ctypes.c_void_p * 32)()
            ctypes.CDLL(None).sigaction(number, None, found)
            return found[0]

        def state():
            stack = (ctypes.c_void_p * 3)()
            ctypes.CDLL(None).sigaltstack(None, stack)
            actions = [action(number) for number in signal.valid_signals()]
            return actions, stack[0], signal.pthread_sigmask(signal.SIG_BLOCK, []), os.listdir("/proc/self/fd")

        signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
        before = state()
        relaxc.compile(module)
        print(state() == before)
        signal.raise_signal(signal.SIGUSR1)
        """
    assert printed_by(script) == ["True", "handled"]


def test_workers_do_not_take_a_signal_that_the_host_waits_for():
    script = """
        kernel = '''
        @T.prim_func
        def main(a: T.Buffer((64,), "int32")):
            for i in T.parallel(64):
                a[i] = i
        '''
        import textwrap
        fill = relaxc.compile(relaxc.script.from_source(textwrap.dedent(kernel)), threads=3)
        fill(relaxc.runtime.empty([64], "int32"))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        print(signal.sigwait([signal.SIGTERM]).name)
        """
    assert printed_by(script) == ["SIGTERM"]


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="a sanitizer maps terabytes for itself")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_compiling_without_enough_memory_is_an_error(limit):
    script = """
        limit = getattr(resource, sys.argv[1])
        pages = open("/proc/self/statm").read().split()
        used = int(pages[0 if limit == resource.RLIMIT_AS else 5]) * resource.getpagesize()
        for spare in range(0, 64, 3):
            if (child := os.fork()) == 0:
                resource.setrlimit(limit, (used + (spare << 20), resource.RLIM_INFINITY))
                try:
                    relaxc.compile(module)
                except (relaxc.Error, MemoryError) as error:
                    os._exit(1 if getattr(error, "code", "out-of-memory") == "out-of-memory" else 2)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        """
    assert set(printed_by(script, limit)) - {"0"} == {"1"}


def test_compiling_without_a_thread_is_an_error_and_works_once_there_is_one():
    script = """
        def give_threads_stacks_of(size):
            libc, attributes = ctypes.CDLL(None), (ctypes.c_void_p * 16)()
            libc.pthread_attr_init(attributes)
            libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
            assert libc.pthread_setattr_default_np(attributes) == 0

        give_threads_stacks_of(1 << 60)
        try:
            relaxc.compile(module)
        except relaxc.Error as error:
            print(error.code)
        give_threads_stacks_of(8 << 20)
        print(type(relaxc.compile(module)).__name__)
        """
    assert printed_by(script) == ["out-of-memory", "Executable"]


def test_copies_of_the_runtime_each_run_their_own_kernels(tmp_path):
    library = ROOT / "build/dev/librelaxc_runtime.so"
    if not library.exists():
        pytest.skip("the C runtime is not built")
    for name in ["negative", "abs", "square"]:
        build(UNARY.format(name)).save(tmp_path / name)
        shutil.copy(library, tmp_path / f"{name}.so")
    script = """
        from ctypes import addressof, byref, c_float, c_int64, c_void_p

        os.chdir(sys.argv[1])
        in_python = relaxc.load("negative")
        for name in ["abs", "square"]:
            runtime, executable = ctypes.CDLL(f"./{name}.so", ctypes.RTLD_GLOBAL), c_void_p()
            assert runtime.relaxc_load(name.encode(), 0, byref(executable)) == 0
            # A DLTensor and two RelaxcValues, as words.
            data, shape = (c_float * 2)(3, -4), c_int64(2)
            tensor = (c_void_p * 6)(addressof(data), 1, 1 | 2 << 32 | 32 << 40 | 1 << 48, addressof(shape))
            argument, result = (c_void_p * 4)(1, 0, addressof(tensor)), (c_void_p * 4)()
            assert runtime.relaxc_call_cancellable(executable, None, argument, c_int64(1), None, result) == 0
            print(*(c_float * 2).from_address(c_void_p.from_address(result[2]).value))
            assert runtime.relaxc_call_cancellable(executable, name.encode(), None, c_int64(0), None, result) != 0
            runtime.relaxc_last_error.restype = ctypes.c_char_p
            assert f"`{name}`".encode() in runtime.relaxc_last_error()
        print(*in_python(relaxc.runtime.tensor(memoryview(data).cast("B").cast("f"))).numpy())
        """
    assert list(map(float, printed_by(script, tmp_path))) == [3, 4, 9, 16, -3, 4]

# The source of version1.rlx, which every later release must load and run. That file is never made again: it was
#
#     relaxc compile tests/artifacts/version1.py --target x86-64 -o tests/artifacts/version1.rlx
#
# It uses every opcode, builtin and kind of constant that the first release wrote, and each service that a kernel can ask for.


@I.ir_module
class Module:
    I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice("llvm", 1)]})

    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        weights = R.const([[1, 0, -1], [2, 1, 0], [0, -2, 1], [1, 1, 1]], "float32")
        scores = R.nn.softmax(R.matmul(x, weights))
        return R.sin(scores) + R.sum(scores, axis=0)

    @R.function
    def ones(s: R.Shape(["n"])):
        n = T.int64()
        return R.ones((n,), "int8")

    @R.function
    def arithmetic(s: R.Shape(["a", "b"]), x: R.Tensor(("a + 1",), "int8"), t: R.Tuple(R.Prim("float64"), R.Object)):
        a, b = T.int64(), T.int64()
        extents = R.shape([a + b, a * b - 1, a // b, a % b, T.min(a, b), T.max(a, b), T.Select(a < b, 7, 9)])
        return extents, R.prim_value(a == b), t[1], t[0], R.str("text"), R.dtype("int8"), R.null_value()

    @R.function
    def count(n: R.Tensor((), "int32"), step: R.Tensor((), "int32")):
        @R.function
        def loop(left: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
            if left > R.const(0):
                calls = loop(left - step) + R.const(1)
            else:
                calls = R.const(0)
            return calls

        return loop(n)

    @R.function(private=True)
    def scale(a: R.Tensor((2,), "float32"), b: R.Tensor((), "float32")):
        return a * b

    @R.function
    def scaler(by: R.Tensor((), "float32")):
        return R.make_closure(Module.scale, (by,))

    @R.function(pure=False)
    def apply(f: R.Callable, x: R.Tensor((2,), "float32")):
        once = R.invoke_pure_closure(f, (x,), sinfo_args=R.Tensor((2,), "float32"))
        return R.invoke_closure(f, (once,), sinfo_args=R.Tensor((2,), "float32"))

    @R.function(pure=False)
    def relay(x: R.Object):
        return R.call_packed("version1.relay", x, sinfo_args=R.Object)

    @R.function(pure=False)
    def foreign(x: R.Tensor((2,), "int32")):
        a = R.call_dps_packed("version1.fill", (x,), R.Tensor((2,), "int32"))
        b = R.call_pure_packed("version1.relay", a, sinfo_args=R.Tensor((2,), "int32"))
        c = R.call_inplace_packed("version1.relay", b, inplace_indices=0, sinfo_args=R.Tensor((2,), "int32"))
        d = R.call_builtin_with_ctx("version1.relay", (c,), sinfo_args=R.Tensor((2,), "int32"))
        return R.call_py_func("version1.relay", (d,), out_sinfo=R.Tensor((2,), "int32"))

    @R.function(pure=False)
    def report(x: R.Tensor((), "int32")):
        R.print(x, format="got {}")
        R.assert_op(x > R.const(0), x, format="{} is not positive")
        return R.tuple()

    @R.function
    def describe(x: R.Tensor(dtype="int16", ndim=2), y: R.Tensor, axis: R.Prim("int64")):
        shape = R.tensor_to_shape(R.shape_to_tensor(R.shape_of(x)))
        layout = (R.inspect.tensor_ndim(y), R.inspect.tensor_shape_i(y, axis), R.inspect.tensor_stride_i(y, axis))
        dtype = (R.inspect.tensor_dtype_code(y), R.inspect.tensor_dtype_bits(y), R.inspect.tensor_dtype_lanes(y))
        offsets = (R.inspect.tensor_byte_offset(y), R.inspect.tensor_elem_offset(y))
        return shape, R.size(y), layout, dtype, offsets

    @R.function
    def views(x: R.Tensor((2, 2), "int32")):
        tail = R.memory.view(x, R.shape([2]), "uint32", 8)
        moved = R.to_vdevice(R.hint_on_device(R.builtin.stop_lift_params(x), "llvm:0"), "llvm:1")
        return R.memory.ensure_zero_offset(tail), R.reshape(x, (4,)), moved

    @T.prim_func
    def shifted(a: T.handle, shift: T.int64, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "int32")
        B = T.match_buffer(b, (n,), "int32")
        for repeat in range(2):
            staged = T.decl_buffer((n,), "int32")
            for i in T.parallel(n):
                staged[i] = A[i + shift] + repeat
            for i in range(n):
                B[i] = staged[n - 1 - i]

    @T.prim_func
    def notify(n: T.int32) -> T.int32:
        return T.call_packed("version1.relay", n + 1)

    @R.function(pure=False)
    def by_hand(x: R.Tensor((4,), "int32")):
        storage = R.memory.alloc_storage(R.shape([80]), 0, "global", "uint8")
        first = R.memory.alloc_tensor(storage, 64, R.shape([4]), "int32")
        second = R.builtin.alloc_tensor(R.shape([4]), "int32", 0)
        Module.shifted(x, R.prim_value(0), first)
        Module.shifted(first, R.prim_value(0), second)
        R.memory.kill_tensor(first)
        R.memory.kill_storage(storage)
        return second

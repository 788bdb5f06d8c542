# RUN: relaxc print %s
# RUN: relaxc print %s --emit current
@I.ir_module
class Module:
    @T.prim_func
    def twice(n: T.int32) -> T.int32:
        T.func_attr({"target": T.target("llvm -mcpu=znver4"), "tirx.noalias": T.bool(True)})
        T.ret(n * 2)

    @T.prim_func
    def lowered(a: T.handle, B: T.Buffer(16, "int8"), p: T.handle("float32")):
        n, stride = T.int32(), T.var("int32")
        A = T.match_buffer(a, (n,), strides=[stride], offset_factor=4)
        data = T.allocate([8], "float16", "local")
        H = T.Buffer((2, 4), "float16", data=data, scope="local")
        with T.decl_buffer(4, data=p) as P, T.LetStmt(n - 1) as last:
            P[0] = A[last] if 0 <= last < n else -A[0]
        assert n > 0, "empty"
        while B[0]:
            B[0] >>= 1
            if B[1] == 3:
                break
        low, high = T.meta_var((n // 2, T.truncmod(n, 3)))
        H[0, 0] = H[0, 1] * 2.0 + (B[low] + 1) * T.ceildiv(high, 4)
        A[0:8:2] = T.reinterpret("float32", T.uint32(1) << T.uint32(30))
        v = T.int32()
        B[2] = T.Let(v * v, where={v: Module.twice(n)})
        if False:
            never = evaluated
        T.call_extern("int32", "report", A.data, "text")
        thread = T.launch_thread("threadIdx.x", 32)
        T.attr(0, "scope", 1)
        for i in T.thread_binding(4, thread="blockIdx.x"):
            B[thread] = T.min_value("int8")
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func
#|     def lowered(a: T.handle, B: T.Buffer((16,), "int8"), p: T.handle):
#|         n = T.int32()
#|         stride = T.int32()
#|         v = T.int32()
#|         thread = T.env_thread("threadIdx.x", "int32")
#|         A = T.match_buffer(a, (n,), "float32", strides=(stride,), offset_factor=4)
#|         data = T.decl_buffer((8,), "float16", scope="local")
#|         H = T.decl_buffer((2, 4), "float16", data=data.data, scope="local")
#|         P = T.decl_buffer((4,), "float32", data=p)
#|         last: T.int32 = n - 1
#|         P[0] = T.if_then_else(0 <= last and last < n, A[last], A[0] * T.float32(-1.0))
#|         assert n > 0, "empty"
#|         while B[0] != T.int8(0):
#|             B[0] = T.Cast("int8", T.Cast("int32", B[0]) >> 1)
#|             if B[1] == T.int8(3):
#|                 break
#|         H[0, 0] = T.Cast("float16", T.Cast("float32", H[0, 1]) * T.float32(2.0) + T.Cast("float32", (T.Cast("int32", B[n // 2]) + 1) * ((T.truncmod(n, 3) + 4 - 1) // 4)))
#|         A[T.Ramp(0, 2, 4)] = T.Broadcast(T.reinterpret("float32", T.uint32(1073741824)), 4)
#|         B[2] = T.Cast("int8", T.Let(v * v, where={v: Module.twice(n)}))
#|         T.evaluate(T.call_extern("int32", "report", A.data, "text"))
#|         with T.launch_thread(thread, 32):
#|             with T.attr(0, "scope", 1):
#|                 for i in T.thread_binding(4, thread="blockIdx.x"):
#|                     B[thread] = T.int8(-128)
#|
#|     @T.prim_func
#|     def twice(n: T.int32) -> T.int32:
#|         T.func_attr({"target": T.target({"kind": "llvm", "mcpu": "znver4"}), "tir.noalias": True})
#|         return n * 2
#| # TVMScript dialect: current
#| @I.ir_module(s_tir=True)
#| class Module:
#|     @T.prim_func(s_tir=True)
#|     def lowered(a: T.handle, B: T.Buffer((16,), "int8"), p: T.handle):
#|         n = T.int32()
#|         stride = T.int32()
#|         v = T.int32()
#|         thread = T.env_thread("threadIdx.x", "int32")
#|         A = T.match_buffer(a, (n,), "float32", strides=(stride,), offset_factor=4)
#|         data = T.alloc_buffer((8,), "float16", scope="local")
#|         H = T.decl_buffer((2, 4), "float16", data=data.data, scope="local")
#|         P = T.decl_buffer((4,), "float32", data=p)
#|         last: T.let[T.int32] = n - 1
#|         P[0] = T.if_then_else(0 <= last and last < n, A[last], A[0] * T.float32(-1.0))
#|         assert n > 0, "empty"
#|         while B[0] != T.int8(0):
#|             B[0] = T.Cast("int8", T.Cast("int32", B[0]) >> 1)
#|             if B[1] == T.int8(3):
#|                 break
#|         H[0, 0] = T.Cast("float16", T.Cast("float32", H[0, 1]) * T.float32(2.0) + T.Cast("float32", (T.Cast("int32", B[n // 2]) + 1) * ((T.truncmod(n, 3) + 4 - 1) // 4)))
#|         A[T.Ramp(0, 2, 4)] = T.Broadcast(T.reinterpret("float32", T.uint32(1073741824)), 4)
#|         B[2] = T.Cast("int8", T.Let(v * v, where={v: Module.twice(n)}))
#|         T.evaluate(T.call_extern("int32", "report", A.data, "text"))
#|         with T.launch_thread(thread, 32):
#|             with T.attr(0, "scope", 1):
#|                 for i in T.thread_binding(4, thread="blockIdx.x"):
#|                     B[thread] = T.int8(-128)
#|
#|     @T.prim_func(s_tir=True)
#|     def twice(n: T.int32) -> T.int32:
#|         T.func_attr({"target": T.target({"kind": "llvm", "mcpu": "znver4"}), "tirx.noalias": True})
#|         return n * 2

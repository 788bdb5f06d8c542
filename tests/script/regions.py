# Slices become regions with simplified extents, and each omitted clause is inferred.
# RUN: relaxc print %s
@T.macro
def each_axis(buffer, *loops, value):
    indices = T.axis.remap("S" * len(loops), loops)
    buffer[indices] = value


@T.prim_func
def tiles(A: T.Buffer((64, 64)), B: T.Buffer[(64,), "float32"]):
    scratch = T.alloc_buffer((4, 4))
    for loops in T.grid(*scratch.shape):
        with T.block("clear"):
            each_axis(scratch, *loops, value=0)
    for i in T.serial(0, 16, annotations={"note": [1, "a"]}):
        with T.block("written"):
            v = T.axis.S(16, i)
            T.where(i < 15)
            T.reads([A[v * 4 : (v + 1) * 4, :]])
            T.block_attr({"tier": 1})
            row = T.match_buffer(A[v * 4, 8:24], (16,))
            for k in T.vectorized(4):
                B[v * 4 + k] = row[k]
        with T.block("inferred"):
            v = T.axis.reduce((1, 17), i + 1)
            with T.init():
                B[0] = 0
            for k in range(8):
                shifted = k + 2
                if k < 3:
                    B[0] += A[v, shifted] * scratch[0, 0]
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func
#|     def tiles(A: T.Buffer((64, 64), "float32"), B: T.Buffer((64,), "float32")):
#|         scratch = T.alloc_buffer((4, 4), "float32")
#|         for loops, loops_1 in T.grid(4, 4):
#|             with T.block("clear"):
#|                 indices, v = T.axis.remap("SS", [loops, loops_1])
#|                 T.reads()
#|                 T.writes(scratch[indices, v])
#|                 scratch[indices, v] = T.float32(0.0)
#|         for i in T.serial(16, annotations={"note": [1, "a"]}):
#|             with T.block("written"):
#|                 v = T.axis.remap("S", [i])
#|                 T.where(i < 15)
#|                 row = T.match_buffer(A[v * 4, 8:24], (16,), "float32")
#|                 T.reads(A[v * 4:v * 4 + 4, :])
#|                 T.writes(B[v * 4:v * 4 + 4])
#|                 T.block_attr({"tier": 1})
#|                 for k in T.vectorized(4):
#|                     B[v * 4 + k] = row[k]
#|             with T.block("inferred"):
#|                 v = T.axis.reduce((1, 17), i + 1)
#|                 T.reads(A[v, 2:5], scratch[0, 0])
#|                 T.writes(B[0])
#|                 with T.init():
#|                     B[0] = T.float32(0.0)
#|                 for k in range(8):
#|                     shifted: T.int32 = k + 2
#|                     if k < 3:
#|                         B[0] = B[0] + A[v, shifted] * scratch[0, 0]

# The operators that are checked and printed, but not run.
# RUN: relaxc print %s
@I.ir_module
class Module:
    @R.function
    def workers(
        x: R.Tensor(("n", 6), "float32"),
    ):
        y = R.ccl.allgather(R.ccl.allreduce(R.ccl.broadcast_from_worker0(x)), 2)
        y = R.ccl.scatter_from_worker0(x, 3, 1)
        y = R.dist.redistribute_replica_to_shard(x, 2, 1)
        y = R.vm.alloc_tensor(R.vm.alloc_storage(R.shape([8]), 0, "uint8"), 0, R.shape([2]), "float32")
        return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def workers(x: R.Tensor(("n", 6), "float32")) -> R.Tensor((2,), "float32"):
#|         n = T.int64()
#|         gv: R.Tensor((n, 6), "float32") = R.ccl.broadcast_from_worker0(x)
#|         gv_1: R.Tensor((n, 6), "float32") = R.ccl.allreduce(gv)
#|         y: R.Tensor((n * 2, 6), "float32") = R.ccl.allgather(gv_1, num_workers=2)
#|         y_1: R.Tensor((n, 2), "float32") = R.ccl.scatter_from_worker0(x, num_workers=3, axis=1)
#|         y_2: R.Tensor((n, 3), "float32") = R.dist.redistribute_replica_to_shard(x, num_workers=2, axis=1)
#|         gv_2: R.Object = R.vm.alloc_storage(R.shape([8]), R.prim_value(0), R.dtype("uint8"), R.str("global"))
#|         y_3: R.Tensor((2,), "float32") = R.vm.alloc_tensor(gv_2, R.prim_value(0), R.shape([2]), R.dtype("float32"), R.prim_value(0))
#|         return y_3

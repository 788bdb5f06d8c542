# RUN: relaxc print %s
# RUN: relaxc print %s --emit current
@I.ir_module
class Module(BasePyModule):
    I.module_attrs({"version": 2, "tags": ["a", None, 0.5]})
    I.module_global_infos(
        {
            "vdevice": [I.vdevice("llvm"), I.vdevice("cuda -arch=sm_90"), I.vdevice("cuda", 1, "shared")],
            "mesh": [R.device_mesh((2, 1), I.Range(4, 6))],
            "other": [I.dummy_global_info()],
        }
    )

    @I.pyfunc
    def on_host(self, x):
        with self.lock:
            return [v for v in x]

    @R.function
    def devices(a: R.Tensor((2,), "int8", "vdevice:2"), b: R.DTensor((4, 4), "float32", "mesh[0]", "S[0], R")):
        hinted = R.hint_on_device(a, tvm.cpu())
        return R.to_vdevice(hinted, "llvm")

    @R.function
    def types(
        s: R.Shape(ndim=2),
        t: R.Tensor(s, "float32"),
        scalars: R.Tuple([R.Prim(value="k"), R.Prim("float32"), R.Tuple, R.Shape([])]),
        f: R.Callable((R.Tensor(("m",)),), R.Tensor(("T.max(m, 2)",))),
        g: R.Callable,
    ):
        k = T.int64()
        y = f(R.zeros((k,), "int8"))
        z = R.layout_transform(R.ones((2, 8), "float32"), lambda i, j: (j // 4, i, j % 4))
        w = R.call_py_func("on_host", (y,), out_sinfo=y.struct_info)
        return w, t.shape[0], t.dtype.bits
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module(BasePyModule):
#|     I.module_attrs({"tags": ["a", None, 0.5], "version": 2})
#|     I.module_global_infos({"mesh": [R.device_mesh((2, 1), [4, 5])], "other": [I.dummy_global_info()], "vdevice": [I.vdevice({"kind": "llvm"}, 0, "global"), I.vdevice({"arch": "sm_90", "kind": "cuda"}, 0, "global"), I.vdevice({"kind": "cuda"}, 1, "shared")]})
#|
#|     @I.pyfunc
#|     def on_host(self, x):
#|         with self.lock:
#|             return [v for v in x]
#|
#|     @R.function
#|     def devices(a: R.Tensor((2,), "int8", vdevice="cuda:1"), b: R.DTensor((4, 4), "float32", device_mesh="mesh[0]", placement="S[0], R")) -> R.Tensor((2,), "int8"):
#|         hinted: R.Tensor((2,), "int8", vdevice="cuda:1") = R.hint_on_device(a, dst_vdevice=R.device("cpu:0"))
#|         gv: R.Tensor((2,), "int8") = R.to_vdevice(hinted, dst_vdevice="llvm")
#|         return gv
#|
#|     @R.function
#|     def types(s: R.Shape(ndim=2), t: R.Tensor(s, "float32"), scalars: R.Tuple(R.Prim("int64", value="k"), R.Prim("float32"), R.Tuple, R.Shape), f: R.Callable((R.Tensor(("m",)),), R.Tensor(("T.max(m, 2)",))), g: R.Callable) -> R.Tuple(R.Tensor(("T.max(k, 2)",)), R.Prim("int64"), R.Prim("uint8", value=T.uint8(32))):
#|         k = T.int64()
#|         gv: R.Tensor((k,), "int8") = R.zeros(R.shape([k]), dtype="int8")
#|         y: R.Tensor((T.max(k, 2),)) = f(gv)
#|         gv_1: R.Tensor((2, 8), "float32") = R.ones(R.shape([2, 8]), dtype="float32")
#|         z: R.Tensor((2, 2, 4), "float32") = R.layout_transform(gv_1, index_map=T.index_map(lambda i, j: (j // 4, i, j % 4)))
#|         w: R.Tensor((T.max(k, 2),)) = R.call_py_func(R.str("on_host"), (y,), out_sinfo=R.Tensor((T.max(k, 2),)))
#|         gv_2: R.Prim("int64") = R.inspect.tensor_shape_i(t, R.prim_value(0))
#|         gv_3: R.Prim("uint8", value=T.uint8(32)) = R.inspect.tensor_dtype_bits(t)
#|         return (w, gv_2, gv_3)
#| # TVMScript dialect: current
#| @I.ir_module(s_tir=True)
#| class Module(BasePyModule):
#|     I.module_attrs({"tags": ["a", None, 0.5], "version": 2})
#|     I.module_global_infos({"mesh": [R.dist.device_mesh((2, 1), [4, 5])], "other": [I.dummy_global_info()], "vdevice": [I.vdevice({"kind": "llvm"}, 0, "global"), I.vdevice({"arch": "sm_90", "kind": "cuda"}, 0, "global"), I.vdevice({"kind": "cuda"}, 1, "shared")]})
#|
#|     @I.pyfunc
#|     def on_host(self, x):
#|         with self.lock:
#|             return [v for v in x]
#|
#|     @R.function
#|     def devices(a: R.Tensor((2,), "int8", vdevice="cuda:1"), b: R.dist.DTensor((4, 4), "float32", device_mesh="mesh[0]", placement="S[0], R")) -> R.Tensor((2,), "int8"):
#|         hinted: R.Tensor((2,), "int8", vdevice="cuda:1") = R.hint_on_device(a, dst_vdevice=R.device("cpu:0"))
#|         gv: R.Tensor((2,), "int8") = R.to_vdevice(hinted, dst_vdevice="llvm")
#|         return gv
#|
#|     @R.function
#|     def types(s: R.Shape(ndim=2), t: R.Tensor(s, "float32"), scalars: R.Tuple(X.Prim("int64", value="k"), R.Prim("float32"), R.Tuple, R.Shape), f: R.Callable((R.Tensor(("m",)),), R.Tensor(("T.max(m, 2)",))), g: R.Callable) -> R.Tuple(R.Tensor(("T.max(k, 2)",)), R.Prim("int64"), R.Prim("uint8")):
#|         k = T.int64()
#|         gv: R.Tensor((k,), "int8") = R.zeros(R.shape([k]), dtype="int8")
#|         y: R.Tensor((T.max(k, 2),)) = f(gv)
#|         gv_1: R.Tensor((2, 8), "float32") = R.ones(R.shape([2, 8]), dtype="float32")
#|         z: R.Tensor((2, 2, 4), "float32") = R.layout_transform(gv_1, index_map=T.index_map(lambda i, j: (j // 4, i, j % 4)))
#|         w: R.Tensor((T.max(k, 2),)) = R.call_py_func(R.str("on_host"), (y,), out_ty=R.Tensor((T.max(k, 2),)))
#|         gv_2: R.Prim("int64") = X.inspect.tensor_shape_i(t, R.prim_value(0))
#|         gv_3: X.Prim("uint8", value=T.uint8(32)) = X.inspect.tensor_dtype_bits(t)
#|         return (w, gv_2, gv_3)

# The operators that are checked and printed, but not run.
# RUN: relaxc print %s
@I.ir_module
class Module:
    @R.function
    def training(
        x: R.Tensor(("n", 6), "float32"),
        i: R.Tensor((2,), "int64"),
        image: R.Tensor((1, 2, 4, 4), "float32"),
    ):
        y = R.grad.end_checkpoint(R.grad.no_grad(R.grad.start_checkpoint(x)))
        y = R.grad.take_backward(x, x, i, 0)
        y = R.grad.nll_loss_backward(R.const(1.0), x, i)
        y = R.grad.max_pool2d_backward(image, R.grad.avg_pool2d_backward(image, image))
        return y

    @R.function
    def workers(
        x: R.Tensor(("n", 6), "float32"),
    ):
        y = R.ccl.allgather(R.ccl.allreduce(R.ccl.broadcast_from_worker0(x)), 2)
        y = R.ccl.scatter_from_worker0(x, 3, 1)
        y = R.dist.redistribute_replica_to_shard(x, 2, 1)
        y = R.vm.alloc_tensor(R.vm.alloc_storage(R.shape([8]), 0, "uint8"), 0, R.shape([2]), "float32")
        return y

    @R.function
    def detection(
        boxes: R.Tensor((1, 5, 4), "float32"),
        scores: R.Tensor((1, 2, 5), "float32"),
        image: R.Tensor((1, 2, 4, 4), "float32"),
        rois: R.Tensor(("n", 5), "float32"),
    ):
        y = R.vision.all_class_non_max_suppression(boxes, scores, R.const(3), R.const(0.5), R.const(0.5))
        counts = R.vision.get_valid_counts(boxes)
        y = R.vision.non_max_suppression(counts[1], counts[0], counts[2])
        y = R.vision.multibox_transform_loc(scores, R.reshape(boxes, (1, 20)), boxes)
        y = R.vision.roi_align(image, rois, 2, 1.0)
        y = R.vision.roi_pool(image, rois, (2, 3), 1.0)
        return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def detection(boxes: R.Tensor((1, 5, 4), "float32"), scores: R.Tensor((1, 2, 5), "float32"), image: R.Tensor((1, 2, 4, 4), "float32"), rois: R.Tensor(("n", 5), "float32")) -> R.Tensor(("n", 2, 2, 3), "float32"):
#|         n = T.int64()
#|         y: R.Tuple(R.Tensor((10, 3), "int64"), R.Tensor((1,), "int64")) = R.vision.all_class_non_max_suppression(boxes, scores, R.const(3, "int32"), R.const(0.5, "float32"), R.const(0.5, "float32"))
#|         counts: R.Tuple(R.Tensor((1,), "int32"), R.Tensor((1, 5, 4), "float32"), R.Tensor((1, 5), "int32")) = R.vision.get_valid_counts(boxes)
#|         gv: R.Tensor((1, 5, 4), "float32") = counts[1]
#|         gv_1: R.Tensor((1,), "int32") = counts[0]
#|         gv_2: R.Tensor((1, 5), "int32") = counts[2]
#|         y_1: R.Tuple(R.Tensor((1, 5), "int32"), R.Tensor((1, 1), "int32")) = R.vision.non_max_suppression(gv, gv_1, gv_2)
#|         gv_3: R.Tensor((1, 20), "float32") = R.reshape(boxes, R.shape([1, 20]))
#|         y_2: R.Tuple(R.Tensor((1, 5, 4), "float32"), R.Tensor((1, 2, 5), "float32")) = R.vision.multibox_transform_loc(scores, gv_3, boxes)
#|         y_3: R.Tensor((n, 2, 2, 2), "float32") = R.vision.roi_align(image, rois, pooled_size=[2], spatial_scale=1.0)
#|         y_4: R.Tensor((n, 2, 2, 3), "float32") = R.vision.roi_pool(image, rois, pooled_size=[2, 3], spatial_scale=1.0)
#|         return y_4
#|
#|     @R.function
#|     def training(x: R.Tensor(("n", 6), "float32"), i: R.Tensor((2,), "int64"), image: R.Tensor((1, 2, 4, 4), "float32")) -> R.Tensor((1, 2, 4, 4), "float32"):
#|         n = T.int64()
#|         gv: R.Tensor((n, 6), "float32") = R.grad.start_checkpoint(x)
#|         gv_1: R.Tensor((n, 6), "float32") = R.grad.no_grad(gv)
#|         y: R.Tensor((n, 6), "float32") = R.grad.end_checkpoint(gv_1)
#|         y_1: R.Tensor((n, 6), "float32") = R.grad.take_backward(x, x, i, axis=0)
#|         y_2: R.Tensor((n, 6), "float32") = R.grad.nll_loss_backward(R.const(1.0, "float32"), x, i)
#|         gv_2: R.Tensor((1, 2, 4, 4), "float32") = R.grad.avg_pool2d_backward(image, image)
#|         y_3: R.Tensor((1, 2, 4, 4), "float32") = R.grad.max_pool2d_backward(image, gv_2)
#|         return y_3
#|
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

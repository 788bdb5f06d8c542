# RUN: relaxc print %s --passes RecognizeNorms
# The last has its mean over another axis than its scale, so it is no norm.
@R.function
def main(x: R.Tensor((8, 8), "float32"), gamma: R.Tensor((8,), "float32"), beta: R.Tensor((8,), "float32")):
    centred = x - R.mean(x, axis=[-1], keepdims=True)
    variance = R.mean(R.power(centred, R.const(2.0)), axis=[-1], keepdims=True)
    layer = beta + centred / R.sqrt(variance + R.const(0.5)) * gamma
    rms = gamma * (x * R.rsqrt(R.const(0.25) + R.mean(x * x, axis=[1], keepdims=True)))
    neither = gamma * (x * R.rsqrt(R.const(0.25) + R.mean(x * x, axis=[0], keepdims=True)))
    return layer, rms, neither
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((8, 8), "float32"), gamma: R.Tensor((8,), "float32"), beta: R.Tensor((8,), "float32")) -> R.Tuple(R.Tensor((8, 8), "float32"), R.Tensor((8, 8), "float32"), R.Tensor((8, 8), "float32")):
#|         layer: R.Tensor((8, 8), "float32") = R.nn.layer_norm(x, gamma, beta, axes=[1], epsilon=0.5)
#|         rms: R.Tensor((8, 8), "float32") = R.nn.rms_norm(x, gamma, axes=[1], epsilon=0.25)
#|         gv: R.Tensor((8, 8), "float32") = R.multiply(x, x)
#|         gv_1: R.Tensor((1, 8), "float32") = R.mean(gv, axis=[0], keepdims=True)
#|         gv_2: R.Tensor((1, 8), "float32") = R.add(R.const(0.25, "float32"), gv_1)
#|         gv_3: R.Tensor((1, 8), "float32") = R.rsqrt(gv_2)
#|         gv_4: R.Tensor((8, 8), "float32") = R.multiply(x, gv_3)
#|         neither: R.Tensor((8, 8), "float32") = R.multiply(gamma, gv_4)
#|         return (layer, rms, neither)

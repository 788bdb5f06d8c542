# Each mistake is reported once, and what depends on it stays silent.
# RUN: relaxc check %s
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 64), "float32"), w: R.Tensor((32, 64), "float32")):
        y = R.matmul(x, w)
        #| 13: error[shape-mismatch]: matmul needs 64 rows in `w`, but it has 32
        #| line -1, 14: note: `x` has 64 columns
        #| help: `w` would fit if transposed
        z = R.add(y, y)
        u = R.mutliply(x, x)
        #| 13: error[unknown-member]: `R` has no member `mutliply`
        #| help: did you mean `multiply`?
        v = R.sum(x, axes=1)
        #| 13: error[invalid-argument]: R.sum has no parameter `axes`
        #| help: did you mean `axis`?
        total = R.add(x, x)
        t = R.add(totl, x)
        #| 19: error[undefined-name]: `totl` is not defined
        #| help: did you mean `total`?
        return z, u, v, t

    @R.function
    def caller(x: R.Tensor(("n", 64), "float32")):
        y = Module.main(x, x)
        z = Module.mian(x, x)
        #| 13: error[unknown-member]: the module `Module` has no member `mian`
        #| help: did you mean `main`?
        return y

    @R.function
    def pure(x: R.Tensor):
        y = R.call_packed("effect", x)
        #| 13: error[impure-call]: `effect` is impure, but is called by a pure function
        #| line -1, 9: note: this function is pure
        #| help: declare it with `@R.function(pure=False)`
        return y

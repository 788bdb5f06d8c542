# RUN: relaxc check %s
@I.ir_module
class Module:
    I.module_attrs({"a": 1})
    I.module_attrs({"b": 2})
    #| 5: error[duplicate]: the module has its attributes already
    #| help: pass `allow_overwrite=True`

    @R.function
    def signature(x: R.Tensor(("n + 1",)), y: R.Tensor((2,), ndim=3), z: R.Tensor("flaot32"), w: R.Tensor((1.5,))):
    #| 22: error[undefined-name]: `n` is not defined
    #| help: a symbolic variable is defined by standing alone as an extent of a parameter
    #| 47: error[rank-mismatch]: `ndim` is 3, but the shape has rank 1
    #| 74: error[invalid-argument]: "flaot32" is not a dtype
    #| help: did you mean `float32`?
    #| 98: error[dtype-mismatch]: an extent must be an integer, but `1.5` is float32
        return x

    @R.function
    def symbols(x: R.Tensor(("n",), "float32")):
        n = T.int32()
        #| 9: error[dtype-mismatch]: `n` is declared as int32, but is int64 already
        #| line -1, 20: note: `n` is defined here
        y = R.match_cast(x, R.Tensor(("m",), "float32"))
        #| 29: error[misplaced]: an extent can be quoted only in a signature, but this is "m"
        #| help: declare each variable with `n = T.int64()`, and leave out the quotes
        z: R.Tensor(ndim=1) = R.match_cast(x, R.Tensor((4,), "float32"))
        #| 9: error[wrong-annotation]: `z` is annotated as R.Tensor(ndim=1), but cast to R.Tensor((4,), "float32")
        w = R.match_cast(x, R.Shape)
        #| 9: error[type-mismatch]: `x` is R.Tensor((n,), "float32"), so it can never be cast to R.Shape
        R.match_cast(x, R.Tensor)
        #| 9: error[invalid-argument]: expected a Relax expression, but found `R.match_cast`, which must be assigned to a name
        return x

    @R.function
    def statements(x: R.Tensor((4,), "float32"), c: R.Tensor((), "bool")):
        a = b = x
        #| 9: error[invalid-statement]: Relax binds one target at a time
        d, e = R.split(x, 4)
        #| 9: error[argument-count]: 2 names cannot take 4 values
        f = x == x
        #| 13: error[invalid-operand]: `==` cannot combine `x` with `x`
        #| help: compare tensors with `R.equal`
        g = statements(x, c)
        #| 13: error[undefined-name]: `statements` is not defined
        #| help: reach a function of the module through the class, as in `cls.statements`
        for i in range(2):
        #| 9: error[invalid-statement]: `for` cannot be used in a Relax function
            pass
        if c:
        #| 9: error[invalid-branch]: an `if` in Relax needs an `else`
            h = x
        if c:
            return x
            #| 13: error[invalid-return]: a branch cannot return
            #| help: bind one name in both branches, and return it after them
        else:
            h = x
        with R.dataflow():
            j = R.exp(x)
            R.output(j)
            k = R.exp(j)
            #| 13: error[invalid-output]: `R.output` must follow all the bindings of its block
        R.output(j)
        #| 9: error[misplaced]: `R.output` belongs in a dataflow block

        @T.prim_func
        def kernel():
        #| 13: error[misplaced]: a function inside a Relax function must be an `@R.function`
            pass

        return x
        return c
        #| 9: error[invalid-return]: nothing can follow the `return`

    @R.function
    def calls_a_later_impure_function(x: R.Tensor):
        y = Module.early_spelling(x)
        #| 13: error[impure-call]: `early_spelling` is impure, but is called by a pure function
        #| line -1, 9: note: this function is pure
        #| help: declare it with `@R.function(pure=False)`
        z = Module.impure(x)
        #| 13: error[impure-call]: `impure` is impure, but is called by a pure function
        #| line -2, 9: note: this function is pure
        #| help: declare it with `@R.function(pure=False)`
        return x

    @R.function
    def early_spelling(x: R.Tensor):
        R.func_attr({"IsPure": False})
        return x

    @R.function(pure=False)
    def impure(x: R.Tensor):
        return x

    @R.function
    def kernels(x: R.Tensor((5,), "float32")):
        a = R.call_tir(Module.copy, (x,), R.Tensor((4,), "float32"))
        #| 13: error[shape-mismatch]: argument 1 of `copy` must be R.Tensor((4,), "float32"), but `x` is R.Tensor((5,), "float32")
        b = R.call_tir(Module.copy, (), R.Tensor((4,), "float32"))
        #| 13: error[argument-count]: `copy` takes 2 arguments, but is given 1
        c = R.call_pure_packed(R.add, x, x)
        #| 13: error[invalid-argument]: `func` of R.call_pure_packed: expected a string, but found `R.add`
        return x

    @T.prim_func
    def copy(A: T.Buffer((4,)), B: T.Buffer((4,))):
        B[0] = A[0]

    @R.function
    def copy():
    #| 9: error[duplicate]: the module has a function `copy` already
    #| line -4, 9: note: the first one is here
        return ()

    def undecorated(self):
    #| 9: error[invalid-signature]: `undecorated` needs the decorator `@R.function` or `@T.prim_func`
        pass

    @I.pyfunc
    def python(self):
    #| 9: error[misplaced]: `@I.pyfunc` needs a class that derives from `BasePyModule`
        pass

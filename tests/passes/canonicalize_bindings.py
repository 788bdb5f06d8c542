# RUN: relaxc print %s --passes CanonicalizeBindings
# Aliases, projections of known tuples and casts that only rename a symbol go. A cast that can fail stays.
@R.function
def main(x: R.Tensor(("n", 4), "float32"), y: R.Tensor(dtype="float32", ndim=2)):
    n, m = T.int64(), T.int64()
    with R.dataflow():
        alias = x
        pair = (alias, y)
        renamed = R.match_cast(pair[0], R.Tensor((m, 4), "float32"))
        checked = R.match_cast(pair[1], R.Tensor((m, 4), "float32"))
        total = R.add(renamed, checked)
        out = total
        R.output(out, checked)
    return out
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "float32"), y: R.Tensor(dtype="float32", ndim=2)) -> R.Tensor(("n", 4), "float32"):
#|         n = T.int64()
#|         with R.dataflow():
#|             pair = (x, y)
#|             checked = R.match_cast(y, R.Tensor((n, 4), "float32"))
#|             total: R.Tensor((n, 4), "float32") = R.add(x, checked)
#|             R.output(total)
#|         return total

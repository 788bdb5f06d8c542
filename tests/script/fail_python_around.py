# A constant that skipped Python may have changed is never used with its old value.
# RUN: relaxc check %s
import settings

ROWS = 4
for _ in range(2):
    ROWS *= 2
SHAPE = [4]
SHAPE.append(8)
SIZES = {"k": 1}
SIZES["k"] = 2
DEPTH = settings.depth()


@R.function
def main(
    a: R.Tensor((ROWS,)),
    #| 18: error[needs-python]: this name gets its value from Python, which is not run
    #| line -11, 1: note: it depends on this statement
    b: R.Tensor(SHAPE),
    #| 17: error[needs-python]: this name gets its value from Python, which is not run
    #| line -9, 1: note: it depends on this statement
    c: R.Tensor((SIZES["k"],)),
    #| 18: error[needs-python]: this name gets its value from Python, which is not run
    #| line -8, 1: note: it depends on this statement
    d: R.Tensor((DEPTH,)),
    #| 18: error[needs-python]: this name gets its value from Python, which is not run
    #| line -8, 1: note: it depends on this statement
):
    return a


@R.fucntion
#| 2: error[unknown-member]: `R` has no member `fucntion`
#| help: did you mean `function`?
def misspelt(x: R.Tensor):
    return x

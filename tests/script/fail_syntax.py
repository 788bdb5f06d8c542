# RUN: relaxc check %s
@R.function
def main(x: R.Tensor):
    y = R.add(x x)
    #| 17: error[syntax]: expected `,` or `)`, but found `x`
    if x
    #| 9: error[syntax]: expected `:`, but found the end of the line
        z = y
    else:
        z = x
    s = "never closed
    #| 9: error[syntax]: this string is never closed
    t = x $ x
    #| 11: error[syntax]: this character has no meaning in Python
        u = x
    with R.dataflow():
        v = x
      w = x
      #| 7: error[syntax]: this line's indentation matches no enclosing level
    return R.add(x, (x,
    #| 21: error[syntax]: this `(` is never closed

# RUN: relaxc check %s
@T.macro
def clear(buffer):
    buffer[0, 0] = 0
    #| 5: error[rank-mismatch]: `B` has rank 1, but is given 2 indices
    #| line +13, 5: note: `clear` is expanded here


@T.prim_func
def kernel(a: T.handle, B: T.Buffer((8,), "int32"), n: T.int32, m: T.int64):
    A = T.match_buffer(a, (n,))
    again = T.match_buffer(a, (n,))
    #| 13: error[duplicate]: `a` is matched with `A` already
    B[0] = n / 2
    #| 12: error[invalid-operand]: `/` between integers does not say how to round
    #| help: write `//` to round down, or `T.truncdiv` to round towards zero
    B[1] = T.Select(n < m, 1, 0)
    #| 21: error[dtype-mismatch]: `<` cannot compare `n`, which is int32, with `m`, which is int64
    #| help: convert one with `T.Cast`
    B[2] = T.int8(200)
    #| 12: error[invalid-argument]: 200 does not fit in int8
    B[A[0]] = 1
    #| 5: error[dtype-mismatch]: an index must be an integer, but `A[0]` is float32
    B[0:n] = 0
    #| 5: error[invalid-argument]: a slice that is loaded or stored needs a constant length, but has `n`
    n += 1
    #| 5: error[invalid-statement]: `n` cannot be changed
    #| help: keep it in a buffer
    clear(B)
    for i, j in T.grid(2, 2, 2):
    #| 9: error[argument-count]: 2 names cannot take 3 values
        B[i] = j
    for i in [1, 2]:
    #| 14: error[invalid-argument]: expected `range`, `T.grid` or another kind of loop, but found a list
        pass
    for k in range(4):
        with T.block("twice"):
            v = T.axis.remap("S", [k + 1])
            #| 17: error[invalid-argument]: expected the variable of a loop, but found `k + 1`
            w = T.axis.spatial(4, k)
            w = T.axis.spatial(4, k)
            #| 13: error[duplicate]: `w` is defined already, and cannot be changed
            #| line -1, 17: note: it is defined here
            T.reads(B[0])
            T.reads(B[1])
            #| 13: error[duplicate]: a block has only one `T.reads`
            part = T.match_buffer(B[0:4], (3,), "int32")
            #| 20: error[shape-mismatch]: axis 0 of the region has extent 4, but `part` needs 3
            with T.init():
                pass
            with T.init():
            #| 13: error[duplicate]: a block has only one `T.init`
                pass
        T.where(k < 2)
        #| 9: error[misplaced]: `T.where` belongs in a block
    B[0] = k
    #| 12: error[undefined-name]: `k` is not defined

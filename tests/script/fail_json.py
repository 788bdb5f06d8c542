# RUN: relaxc check %s --format json
@R.function
def main(x: R.Tensor):
    R.print(x)
    return x
#| [
#|   {
#|     "severity": "error",
#|     "code": "impure-call",
#|     "message": "`R.print` is impure, but is called by a pure function",
#|     "file": "%s",
#|     "line": 4,
#|     "column": 5,
#|     "end_line": 4,
#|     "end_column": 15,
#|     "notes": [
#|       {
#|         "message": "this function is pure",
#|         "file": "%s",
#|         "line": 3,
#|         "column": 5,
#|         "end_line": 3,
#|         "end_column": 9
#|       }
#|     ],
#|     "help": "declare it with `@R.function(pure=False)`"
#|   }
#| ]

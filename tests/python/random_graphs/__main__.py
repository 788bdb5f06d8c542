"""Tries a range of seeds. The exit status is 0 only if no graph is wrong, crashes, hangs or is refused."""

import argparse
import collections
import math
import os
import sys
import time
import warnings

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support import TARGETS, can_run

from .cases import describe, generate
from .judge import FAILURES, try_seed
from .models import F32, info, model_of
from .shrink import shrink


def main():
    parser = argparse.ArgumentParser(prog="random_graphs", description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--shrink", action="store_true", help="shrink each failure, and print its graph")
    parser.add_argument("--save", metavar="FOLDER", help="write each failure's model and inputs there")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no seed after this long")
    parser.add_argument("--verbose", action="store_true", help="also print what is skipped, disputed or unstable")
    parser.add_argument("--target", help="by default, the seeds take turns among those that this machine can run")
    args = parser.parse_args()
    targets = [args.target] if args.target else [target for target in TARGETS if can_run(target)]

    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    # It loads its operators now, once for all the children.
    ReferenceEvaluator(model_of([helper.make_node("Neg", ["x"], ["y"])], [info("x", F32)], [info("y", F32)]))
    counts, start = collections.Counter(), time.monotonic()
    for seed in range(args.first_seed, args.first_seed + args.count):
        if time.monotonic() - start > args.seconds:
            break
        target = targets[seed % len(targets)]
        outcome = try_seed(seed, target)
        counts[outcome[0]] += 1
        if outcome[0] in FAILURES or (args.verbose and outcome[0] != "ok"):
            print(f"seed {seed} on {target}: {outcome[0]}: {' '.join(outcome[1].split())[:400]}", flush=True)
        if outcome[0] in FAILURES and (args.shrink or args.save):
            case = generate(seed)
            if args.shrink:
                case, outcome = shrink(case, target, outcome)
                print(f"{describe(case)}\n  {' '.join(outcome[1].split())[:400]}", flush=True)
            if args.save:
                os.makedirs(args.save, exist_ok=True)
                onnx.save(case.model, f"{args.save}/{seed}.onnx")
                for point, feed in enumerate(case.feeds):
                    np.savez(f"{args.save}/{seed}.{point}.npz", **feed)
    kinds = ("ok", *FAILURES, "disputed", "unstable", "skipped")
    print(f"{counts.total()} graphs on {', '.join(targets)}: " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    return int(any(counts[kind] for kind in FAILURES))


if __name__ == "__main__":
    sys.exit(main())

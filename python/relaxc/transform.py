"""Passes and their context. The passes themselves are in `relaxc.relax.transform`."""

from .ir.transform import ModulePass, Pass, PassContext, PassInfo, PrintIR, Sequential, module_pass

__all__ = ["ModulePass", "Pass", "PassContext", "PassInfo", "PrintIR", "Sequential", "module_pass"]

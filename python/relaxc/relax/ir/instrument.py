"""The instrument that keeps passes honest."""

from ...error import _IllFormedError
from ...ir import IRModule
from ...ir.instrument import PassInstrument
from ...ir.transform import PassInfo
from ..analysis import well_formed_diagnostics


class WellFormedInstrument(PassInstrument):
    """Checks the module before and after each pass but those that repair one, and names the pass that broke it."""

    def __init__(self, check_struct_info: bool = True, validate_before_transform: bool = True) -> None:
        self.skip_pass_name = ["Normalize", "NormalizeGlobalVar", "ResolveGlobals"]
        self.check_struct_info = check_struct_info
        self.validate_before_transform = validate_before_transform

    def run_before_pass(self, mod: IRModule, info: PassInfo) -> None:
        if self.validate_before_transform:
            self._check(mod, info, "before")

    def run_after_pass(self, mod: IRModule, info: PassInfo) -> None:
        self._check(mod, info, "after")

    def _check(self, mod: IRModule, info: PassInfo, moment: str) -> None:
        faults = [] if info.name in self.skip_pass_name else well_formed_diagnostics(mod, self.check_struct_info)
        if faults:
            note = f"note: the module is ill-formed {moment} the pass {info.name}"
            raise _IllFormedError("\n".join([*map(str, faults), note]), faults[0].code)

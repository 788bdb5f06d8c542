"""From a model to the functions that train it, and a loop around those."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from ... import runtime
from ...error import _invalid_argument, _misplaced
from ...ir import IRModule
from ...ir.transform import ModulePass, PassContext, PassInfo
from .. import transform
from ..expr import Tuple, Var
from ..struct_info import StructInfo
from .loss import Loss
from .optimizer import Optimizer
from .utils import AppendLoss

Values = Sequence[Any] | Mapping[str, Any]


class SetupTrainer(ModulePass):
    """Adds `backbone_loss`, `backbone_loss_adjoint` and `optimizer` to a module that has a function `backbone`.

    That takes inputs, then the module's attribute `param_num` parameters, and then `state_num` states, such as the
    statistics of a batch norm. It returns what the loss needs, and then the new states.
    """

    def __init__(
        self, loss: Loss, optimizer: Optimizer, loss_args: Sequence[StructInfo], legalize: bool = True
    ) -> None:
        super().__init__(self._run, PassInfo(0, "SetupTrainer"))
        self._loss, self._optimizer, self._loss_args, self._legalize = loss, optimizer, loss_args, legalize

    def _run(self, module: IRModule, context: PassContext) -> IRModule:
        params, states = module.get_attr("param_num"), module.get_attr("state_num")
        if "backbone" not in module or params is None or states is None:
            raise _invalid_argument(
                "the module needs a function `backbone`, and the attributes `param_num` and `state_num`"
            )
        backbone = module["backbone"]
        inputs = len(backbone.params) - int(params) - int(states)
        results = len(backbone.body.body) if isinstance(backbone.body.body, Tuple) else 1
        if inputs < 0 or results != self._loss.num_backbone_outputs + int(states):
            raise _invalid_argument(
                f"`backbone` cannot have {params} parameters and {states} states, given its signature"
            )
        module = AppendLoss("backbone", self._loss(*self._loss_args), self._loss.num_backbone_outputs)(module)
        module = transform.DecomposeOpsForTraining("backbone_loss")(
            transform.DecomposeOpsForInference("backbone")(module)
        )
        weights = module["backbone_loss"].params[inputs : inputs + int(params)]
        module = transform.Gradient("backbone_loss", weights)(module)
        module["optimizer"] = self._optimizer.init(weights).get_function().with_attr("global_symbol", "optimizer")
        module = module.with_attrs({"input_num": inputs, "optim_state": self._optimizer.state})
        return transform.LegalizeOps()(module) if self._legalize else module


class Trainer:
    """Holds the parameters and the states of a module from `SetupTrainer`. `vm` runs it, as an executable would."""

    def __init__(
        self, train_mod: IRModule, vm: Any, device: runtime.Device | None = None, zero_init_param_state: bool = True
    ) -> None:
        self.mod, self.vm = train_mod, vm
        own = train_mod["backbone"].params[int(train_mod.attrs.input_num) :]
        self._param_vars, self._state_vars = (
            own[: int(train_mod.attrs.param_num)],
            own[int(train_mod.attrs.param_num) :],
        )
        self._values: dict[Var, Any] = {}
        self._optimizer_state = tuple(train_mod.attrs.optim_state)
        if zero_init_param_state:
            self.zero_init_params()
            self.zero_init_states()

    @staticmethod
    def _zeros(variables: list[Var]) -> list[Any]:
        return [numpy.zeros([*map(int, var.struct_info.shape)], var.struct_info.dtype) for var in variables]  # type: ignore[attr-defined]

    def _load(self, variables: list[Var], values: Values) -> None:
        by_name = {var.name_hint: var for var in variables}
        if not isinstance(values, Mapping) and len(values) != len(variables):
            raise _invalid_argument(f"expected values for {', '.join(by_name)}, but there are {len(values)}")
        for name, value in values.items() if isinstance(values, Mapping) else zip(by_name, values, strict=True):
            if name not in by_name:
                raise _invalid_argument(f"`{name}` is not among: {', '.join(by_name)}")
            self._values[by_name[name]] = runtime.tensor(value)

    def _current(self, variables: list[Var]) -> list[Any]:
        if unset := [var.name_hint for var in variables if var not in self._values]:
            raise _misplaced(f"these have no value yet: {', '.join(unset)}")
        return [self._values[var] for var in variables]

    def zero_init_params(self) -> None:
        self.load_params(self._zeros(self._param_vars))

    def zero_init_states(self) -> None:
        self.load_states(self._zeros(self._state_vars))

    def xaiver_uniform_init_params(self) -> None:
        """Uniform, with the bounds that Glorot and Bengio give. The name is spelled as in TVM."""
        zeros = self._zeros(self._param_vars)
        bounds = [(6 / max(sum(each.shape), 1)) ** 0.5 for each in zeros]
        self.load_params(
            [numpy.random.uniform(-b, b, z.shape).astype(z.dtype) for b, z in zip(bounds, zeros, strict=True)]
        )

    def load_params(self, params: Values) -> None:
        """In order, or by name."""
        self._load(self._param_vars, params)

    def load_states(self, states: Values) -> None:
        self._load(self._state_vars, states)

    def export_params(self) -> dict[str, runtime.Tensor]:
        return {
            var.name_hint: value for var, value in zip(self._param_vars, self._current(self._param_vars), strict=True)
        }

    def export_states(self) -> dict[str, runtime.Tensor]:
        return {
            var.name_hint: value for var, value in zip(self._state_vars, self._current(self._state_vars), strict=True)
        }

    def predict(self, *input_instances: Any) -> Any:
        """What `backbone` gives."""
        return self.vm["backbone"](*input_instances, *self._current(self._param_vars + self._state_vars))

    def update(self, input_instances: Any, targets: Any) -> runtime.Tensor:
        """Takes one step, and gives the loss before it. Each argument is a tensor or a list of them."""
        inputs, labels = (each if isinstance(each, list) else [each] for each in (input_instances, targets))
        params = self._current(self._param_vars)
        results, gradients = self.vm["backbone_loss_adjoint"](
            *inputs, *params, *self._current(self._state_vars), *labels
        )
        loss, *states = results if self._state_vars else [results]
        params, self._optimizer_state = self.vm["optimizer"](params, gradients, self._optimizer_state)
        self._values.update(zip(self._param_vars + self._state_vars, [*params, *states], strict=True))
        return loss  # type: ignore[no-any-return]

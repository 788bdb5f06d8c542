"""`IOBinding`: the inputs and outputs of runs, named ahead of them."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ._description import NodeArg
from ._devices import require_cpu
from ._errors import invalid_argument
from ._values import OrtValue, as_ortvalue


class _Session(Protocol):
    def get_inputs(self) -> list[NodeArg]: ...
    def get_overridable_initializers(self) -> list[NodeArg]: ...
    def get_outputs(self) -> list[NodeArg]: ...


class IOBinding:
    """What `run_with_iobinding` reads and writes. An input is read when it runs, and not when it is bound.

    A result is copied into the memory that is bound for it once the run is over, so that may be an input's too.
    """

    def __init__(self, session: _Session) -> None:
        self._session = session
        self._input_names = [each.name for each in session.get_inputs() + session.get_overridable_initializers()]
        self._output_types = {each.name: each.type for each in session.get_outputs()}
        self._inputs: dict[str, Any] = {}
        # None for an output that gets new memory in each run.
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise invalid_argument(f"the model has no input `{name}`; it has: {', '.join(self._input_names)}")
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """The memory at `buffer_ptr` must outlive the runs."""
        require_cpu(device_type)
        self.bind_ortvalue_input(name, OrtValue._at(buffer_ptr, shape, element_type))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, as_ortvalue(ortvalue)._value)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run gives the output new memory, of the shape that it then has."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._bind_output(name, None)
        elif element_type is None or shape is None:
            raise invalid_argument("`buffer_ptr` needs an `element_type` and a `shape`")
        else:
            self._bind_output(name, OrtValue._at(buffer_ptr, shape, element_type))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, as_ortvalue(ortvalue))

    def _bind_output(self, name: str, target: OrtValue | None) -> None:
        if name not in self._output_types:
            raise invalid_argument(f"the model has no output `{name}`; it has: {', '.join(self._output_types)}")
        self._targets[name] = target
        self._results.pop(name, None)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound. One that no run has given memory has no value."""
        return [
            target or self._results.get(name) or OrtValue(None, self._output_types[name])
            for name, target in self._targets.items()
        ]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(output._value) for output in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing, since there is no device to wait for."""

    synchronize_outputs = synchronize_inputs

    def _run(self, run: Callable[[list[str], dict[str, Any], Any], list[Any]], run_options: Any) -> None:
        if not self._targets:
            raise invalid_argument("no output is bound")
        results = dict(zip(self._targets, run(list(self._targets), self._inputs, run_options), strict=True))
        values = {name: OrtValue(result, self._output_types[name]) for name, result in results.items()}
        copied = {name: target for name, target in self._targets.items() if target}
        for name, target in copied.items():
            given, made = target.numpy(), values[name].numpy()
            if (given.dtype, given.shape) != (made.dtype, made.shape):
                raise invalid_argument(
                    f"the output `{name}` is {made.dtype} of shape {made.shape}, "
                    f"but is bound to {given.dtype} of shape {given.shape}"
                )
        for name, target in copied.items():
            target.update_inplace(values.pop(name))
        self._results = values

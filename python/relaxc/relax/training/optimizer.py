"""Optimisers. Each makes a function from parameters, gradients and state to new parameters and state."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy

from ... import runtime
from ...error import _invalid_argument, _misplaced
from .. import op
from ..block_builder import BlockBuilder
from ..expr import Constant, Expr, Function, Tuple, Var, const
from ..struct_info import TensorStructInfo, TupleStructInfo
from .utils import dataflow_function

Self = TypeVar("Self", bound="Optimizer")
# From a parameter, its gradient and its own state, to the new parameter and state.
Update = Callable[..., Sequence[Expr]]


class Optimizer:
    """Its `state` is the number of steps, some scalars, and then each of its moments for every parameter."""

    _scalars = 0
    _moments = 0

    def __init__(self, name: str) -> None:
        self.name = name
        self.param_list: list[Var] = []
        self.state: list[runtime.Tensor] = []

    def init(self: Self, params: Var | Sequence[Var]) -> Self:
        """Says which parameters it is for, and makes its first state. They are floats of one dtype, in fixed shapes."""
        listed = list(params) if isinstance(params, list | tuple) else [params]
        infos: list[Any] = [each.struct_info if isinstance(each, Var) else None for each in listed]
        if not infos or not all(isinstance(info, TensorStructInfo) and "float" in info.dtype for info in infos):
            raise _invalid_argument("an optimiser takes variables that are tensors of floats")
        if len({info.dtype for info in infos}) > 1 or len(set(listed)) < len(listed):
            raise _invalid_argument("the parameters of an optimiser must be distinct, and have one dtype")
        if not all(
            info.shape is not None and all(hasattr(extent, "__index__") for extent in info.shape) for info in infos
        ):
            raise _invalid_argument("the parameters of an optimiser must have constant shapes")
        self.param_list, self.dtype = listed, infos[0].dtype  # type: ignore[assignment]
        moments = [numpy.zeros([*map(int, info.shape)], self.dtype) for info in infos] * self._moments
        scalars = [numpy.ones((), self.dtype)] * self._scalars
        self.state = [runtime.tensor(each) for each in (numpy.zeros((), "int64"), *scalars, *moments)]
        return self

    def _const(self, value: float) -> Constant:
        return const(value, self.dtype)

    def _step(self, bb: BlockBuilder, *scalars: Var) -> tuple[Sequence[Expr], Update]:
        """The new scalars, and how each parameter is updated."""
        raise NotImplementedError

    def get_function(self) -> Function:
        if not self.param_list:
            raise _misplaced("an optimiser has a function only once `init` has given it parameters")
        tensors = TupleStructInfo([each.struct_info for each in self.param_list])
        params, gradients = Var("params", tensors), Var("gradients", tensors)
        state = Var("optim_states", TupleStructInfo([TensorStructInfo(each.shape, each.dtype) for each in self.state]))

        def body(bb: BlockBuilder) -> Tuple:
            def bound(value: Expr) -> Expr:
                return value if isinstance(value, Var) else bb.emit(value)

            steps = bb.emit(state[0] + const(1, "int64"), "num_steps")
            scalars, update = self._step(bb, *(bb.emit(state[1 + i]) for i in range(self._scalars)))
            rows = []
            for i, each in enumerate(self.param_list):
                positions = range(1 + self._scalars + i, len(self.state), len(self.param_list))
                own = [
                    bb.emit(params[i], each.name_hint),
                    bb.emit(gradients[i]),
                    *(bb.emit(state[k]) for k in positions),
                ]
                rows.append([bound(value) for value in update(*own)])
            new_params, *moments = zip(*rows, strict=True)
            new_state = [steps, *scalars, *(value for moment in moments for value in moment)]
            return Tuple([bb.emit(Tuple(new_params), "params_new"), bb.emit(Tuple(new_state), "optim_states_new")])

        return dataflow_function(self.name, [params, gradients, state], body)

    def _decayed(self, bb: BlockBuilder, gradient: Var, param: Var, weight_decay: float) -> Var:
        return bb.emit(self._const(weight_decay) * param + gradient) if weight_decay else gradient


class SGD(Optimizer):
    """`param -= lr * (gradient + weight_decay * param)`."""

    def __init__(self, lr: float, weight_decay: float = 0) -> None:
        super().__init__("SGD")
        self.lr, self.weight_decay = lr, weight_decay

    def _step(self, bb: BlockBuilder, *scalars: Var) -> tuple[Sequence[Expr], Update]:
        return (), lambda x, gradient: [x - self._const(self.lr) * self._decayed(bb, gradient, x, self.weight_decay)]


class MomentumSGD(Optimizer):
    """Steps along `velocity = momentum * velocity + (1 - dampening) * gradient`, or with `nesterov`, a step ahead."""

    _moments = 1

    def __init__(
        self, lr: float, momentum: float, dampening: float = 0, weight_decay: float = 0, nesterov: bool = False
    ) -> None:
        super().__init__("MomentumSGD")
        self.lr, self.momentum, self.dampening = lr, momentum, dampening
        self.weight_decay, self.nesterov = weight_decay, nesterov

    def _step(self, bb: BlockBuilder, *scalars: Var) -> tuple[Sequence[Expr], Update]:
        def update(x: Var, gradient: Var, velocity: Var) -> Sequence[Expr]:
            gradient = self._decayed(bb, gradient, x, self.weight_decay)
            push = self._const(1 - self.dampening) * gradient if self.dampening else gradient
            velocity = bb.emit(self._const(self.momentum) * velocity + push)
            direction = gradient + self._const(self.momentum) * velocity if self.nesterov else velocity
            return x - self._const(self.lr) * direction, velocity

        return (), update


class Adam(Optimizer):
    """Kingma and Ba's, from 2015. Its scalars are the powers of the two `betas`."""

    _scalars = _moments = 2

    def __init__(
        self, lr: float, betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0
    ) -> None:
        super().__init__("Adam")
        self.lr, (self.beta1, self.beta2), self.eps, self.weight_decay = lr, betas, eps, weight_decay

    def _step(self, bb: BlockBuilder, *scalars: Var) -> tuple[Sequence[Expr], Update]:
        c = self._const
        powers = [bb.emit(power * c(beta)) for power, beta in zip(scalars, (self.beta1, self.beta2), strict=True)]

        def update(x: Var, gradient: Var, mean: Var, square: Var) -> Sequence[Expr]:
            gradient = self._decayed(bb, gradient, x, self.weight_decay)
            mean = bb.emit(c(self.beta1) * mean + c(1 - self.beta1) * gradient)
            square = bb.emit(c(self.beta2) * square + c(1 - self.beta2) * (gradient * gradient))
            direction = mean / (c(1) - powers[0]) / (op.sqrt(square / (c(1) - powers[1])) + c(self.eps))
            return x - c(self.lr) * direction, mean, square

        return powers, update

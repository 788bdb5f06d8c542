"""Losses. Calling one with the struct info of its arguments, or with variables, gives its function."""

from collections.abc import Callable
from typing import Any

from ...error import _invalid_argument
from .. import op
from ..block_builder import BlockBuilder
from ..expr import Expr, Function, Var
from ..struct_info import StructInfo
from .utils import dataflow_function

Argument = Var | StructInfo


class Loss:
    """`reduction` is `"mean"`, `"sum"` or `"none"`."""

    def __init__(self, loss_name: str, num_backbone_outputs: int, reduction: str = "mean") -> None:
        if reduction not in ("mean", "sum", "none"):
            raise _invalid_argument(f'`reduction` must be "mean", "sum" or "none", not {reduction!r}')
        self._loss_name, self._reduction = loss_name, reduction
        self.num_backbone_outputs = num_backbone_outputs

    def __call__(self, *arguments: Any) -> Function:
        raise NotImplementedError

    def _with_reduction(self, expr: Expr) -> Expr:
        return expr if self._reduction == "none" else getattr(op, self._reduction)(expr)

    def _function(self, formula: Callable[..., Expr], **arguments: Argument | None) -> Function:
        given = {name: each for name, each in arguments.items() if each is not None}
        params = [
            Var(each.name_hint, each.struct_info) if isinstance(each, Var) else Var(name, each)
            for name, each in given.items()
        ]
        return dataflow_function(self._loss_name, params, lambda bb: formula(bb, *params))


class L1Loss(Loss):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__("l1_loss", 1, reduction)

    def __call__(self, predictions: Argument, targets: Argument) -> Function:
        return self._function(
            lambda bb, x, y: self._with_reduction(op.abs(x - y)), predictions=predictions, targets=targets
        )


class MSELoss(Loss):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__("mse_loss", 1, reduction)

    def __call__(self, predictions: Argument, targets: Argument) -> Function:
        def formula(bb: BlockBuilder, x: Var, y: Var) -> Expr:
            difference = bb.emit(x - y)
            return self._with_reduction(difference * difference)

        return self._function(formula, predictions=predictions, targets=targets)


class CrossEntropyLoss(Loss):
    """Of logits and the indices of classes, which may have `weights`."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__("cross_entropy_loss", 1, reduction)
        self.ignore_index = ignore_index

    def __call__(self, predictions: Argument, targets: Argument, weights: Argument | None = None) -> Function:
        def formula(bb: BlockBuilder, x: Var, y: Var, w: Var | None = None) -> Any:
            classes = -1 if x.struct_info.ndim <= 2 else 1  # type: ignore[attr-defined]
            return op.nn.nll_loss(op.nn.log_softmax(x, classes), y, w, self._reduction, self.ignore_index)

        return self._function(formula, predictions=predictions, targets=targets, weights=weights)


class CategoricalCrossEntropyLoss(Loss):
    """Of logits and a probability for each class. With an `ignore_index`, the likeliest class counts as certain."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__("categorical_cross_entropy_loss", 1, reduction)
        self.ignore_index = ignore_index

    def __call__(self, predictions: Argument, targets: Argument, weights: Argument | None = None) -> Function:
        def formula(bb: BlockBuilder, x: Var, y: Var, w: Var | None = None) -> Any:
            logs = bb.emit(op.nn.log_softmax(x))
            if self.ignore_index >= 0:
                return op.nn.nll_loss(logs, op.argmax(y, axis=-1), w, self._reduction, self.ignore_index)
            terms = -logs * y.astype(x.struct_info.dtype)  # type: ignore[attr-defined]
            return self._with_reduction(terms if w is None else terms * w)

        return self._function(formula, predictions=predictions, targets=targets, weights=weights)

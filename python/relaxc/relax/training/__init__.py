"""Losses and optimisers as Relax functions, and a loop that trains with them. See `examples/train.py`."""

from . import loss, optimizer, utils
from .trainer import SetupTrainer, Trainer
from .utils import AppendLoss, register_te_gradient

__all__ = ["AppendLoss", "SetupTrainer", "Trainer", "loss", "optimizer", "register_te_gradient", "utils"]

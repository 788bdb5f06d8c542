"""Language models.

model = relaxc.llm.load("HuggingFaceTB/SmolLM2-135M-Instruct", quantize="q8")
for piece in model.generate([{"role": "user", "content": "Why is the sky blue?"}]):
    print(piece, end="")
"""

from ._generation import Generation
from ._model import Model, load
from ._sampling import Sampler
from ._state import Batch, State

__all__ = ["Batch", "Generation", "Model", "Sampler", "State", "load"]

"""From a model to something that can be called."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from . import _core
from ._node import native
from .error import _invalid_argument, _make
from .ir import BaseFunc, IRModule
from .ir.transform import PassContext
from .target import Target, _instruction_sets

if TYPE_CHECKING:
    import onnx
    import torch

Model: TypeAlias = (
    "IRModule | BaseFunc | str | os.PathLike[str] | bytes | onnx.ModelProto | torch.export.ExportedProgram"
)
Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MAX_THREADS = 1024


def _encode_path(path: str | os.PathLike[str]) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise _invalid_argument(f"a path is a string or a path object, not {type(path).__name__}")
    if b"\0" in (encoded := os.fsencode(path)):
        raise _invalid_argument("a path cannot hold a null character")
    return encoded


def _encode_folders(folders: Folders) -> list[bytes]:
    is_one = isinstance(folders, str) or not isinstance(folders, Iterable)
    return [_encode_path(folder) for folder in cast(Iterable[str], [folders] if is_one else folders)]


def _is_model_proto(model: object) -> bool:
    return getattr(getattr(type(model), "DESCRIPTOR", None), "full_name", None) == "onnx.ModelProto"


def _serialized(model: Any) -> bytes:
    try:
        return cast(bytes, model.SerializeToString())
    except Exception as error:  # Its class depends on the implementation of protobuf.
        help = "if it has more than 2 GB, save it with external data and give its path"
        raise _invalid_argument(f"the ModelProto cannot be serialised: {error}\nhelp: {help}") from None


def _is_exported_program(model: object) -> bool:
    return isinstance(model, getattr(sys.modules.get("torch.export"), "ExportedProgram", ()))


def _read_pytorch(path: bytes) -> IRModule:
    if not importlib.util.find_spec("torch"):
        help = "install it with `pip install torch`; what relaxc compiles runs without it"
        raise _make(f"error[unsupported]: only PyTorch can read an exported program\nhelp: {help}", "unsupported")
    from ._torch.exported import read

    return read(path)


def _as_module(
    model: Model, allow_links_into: Folders, state: Sequence[str] = (), quantize: str | None = None
) -> IRModule:
    if _is_exported_program(model):
        from ._torch.exported import Export

        model = Export(cast(Any, model)).module()
    elif isinstance(model, str | os.PathLike) and os.fsdecode(model).endswith(".pt2"):
        model = _read_pytorch(_encode_path(model))
    if isinstance(model, IRModule | BaseFunc):
        module = _core.with_state(native.as_module(model), state) if state else native.as_module(model)
    elif isinstance(model, bytes | bytearray | memoryview):
        module = _core.import_onnx(bytes(model), state)
    elif _is_model_proto(model):
        module = _core.import_onnx(_serialized(model), state)
    elif isinstance(model, str) and "\n" in model:
        raise _invalid_argument("a string is taken as a path; read TVMScript text with `relaxc.script.from_source`")
    elif isinstance(model, str | os.PathLike):
        module = _core.load(_encode_path(model), _encode_folders(allow_links_into), state, quantize or "", "")
    else:
        kinds = "a ModelProto, a path, ONNX bytes, an ExportedProgram, an IRModule or a function"
        help = "\nhelp: for a model of PyTorch's, give `torch.export.export(model, args)`" * hasattr(
            model, "state_dict"
        )
        raise _invalid_argument(f"a model is {kinds}, not {type(model).__name__}{help}")
    return cast(IRModule, module)


def _thread_count(threads: int | None) -> int:
    if threads is not None and threads not in range(1, _MAX_THREADS + 1):
        raise _invalid_argument(f"`threads` must be from 1 to {_MAX_THREADS}, but is {threads!r}")
    return int(threads or 0)


def compile(
    mod: Model,
    target: str | Target | Sequence[str | Target] | None = "host",
    *,
    quantize: str | None = None,
    state: str | Sequence[str] = (),
    threads: int | None = None,
    relax_pipeline: str | Callable[[IRModule], IRModule] | None = "default",
    allow_links_into: Folders = (),
) -> _core.Executable:
    """Compiles a model once, for every value of its symbolic dimensions.

    The passes run under the current `PassContext`, so its instruments see them and it can disable them.

    Args:
        mod: The path of TVMScript, ONNX, a `.pt2` file or a language model, an `onnx.ModelProto` or its bytes, what
            `torch.export` gives, a module or a function.
        target: `"host"` (or `"llvm"`), or an instruction set. Code that this machine cannot run can still be saved.
            Several, as a sequence or with commas, share their weights, and a machine runs the best that it has.
        quantize: `"float16"`, `"int8"`, `"q8"` or `"q4"` rounds the weights, for a smaller and less exact model.
        state: Names, or patterns such as `"past.*"`, for the parameters that are updated in place. See `State`.
        threads: How many threads a call may use. By default, all that the process may.
        relax_pipeline: A pass, or a name for `relax.get_pipeline`, to run before relaxc's own pipeline.
        allow_links_into: A folder, or several, to which symbolic links may lead an ONNX model's external data.
    """
    count = _thread_count(threads)
    if not isinstance(quantize, str | None):
        raise _invalid_argument(f'`quantize` is a name such as "int8", or None, not {type(quantize).__name__}')
    names = [state] if isinstance(state, str) else state
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise _invalid_argument(f"`state` is a name or a sequence of names, not {state!r}")
    module, cpus = _as_module(mod, allow_links_into, names, quantize), _instruction_sets(target)
    if relax_pipeline not in (None, "default", "default_build"):
        from .relax import get_pipeline

        module = (get_pipeline(relax_pipeline) if isinstance(relax_pipeline, str) else relax_pipeline)(module)
    return _core.compile(module, cpus, quantize, count, PassContext.current())


def build(
    mod: IRModule | BaseFunc, target: str | Target | None = None, pipeline: str | None = "default"
) -> _core.Executable:
    """`compile`, as TVM spells it for PrimFuncs. There is only one `pipeline`, so that has no effect."""
    from . import _parts

    return compile(_parts.normalize_global_vars(mod) if isinstance(mod, IRModule) else mod, target)


def load(
    artifact: str | os.PathLike[str] | bytes,
    *,
    threads: int | None = None,
    huge_pages: bool = False,
    verify_weights: bool = False,
) -> _core.Executable:
    """Loads what `relaxc compile` or `Executable.save` wrote. It is native code, to be trusted like a library.

    Args:
        artifact: Its path, or its bytes. A file's weights are mapped, so processes share them.
        threads: How many threads a call may use. By default, all that the process may.
        huge_pages: Copies the weights into huge pages of this process, after which the file is not needed.
        verify_weights: Reads all of the weights to check them. The rest of the file is always checked.
    """
    if isinstance(artifact, bytearray | memoryview):
        artifact = bytes(artifact)
    if not isinstance(artifact, str | os.PathLike | bytes):
        raise _invalid_argument(f"an artifact is a path or bytes, not {type(artifact).__name__}")
    return _core.load_artifact(artifact, _thread_count(threads), bool(huge_pages), bool(verify_weights))


def evaluate(mod: Model, function: str | None = None, *, allow_links_into: Folders = ()) -> Callable[..., Any]:
    """A function of a model, run by the reference evaluator: slowly, and with no optimisation that could be wrong.

    By default the function is `main`, or the only one. `allow_links_into` is as for `compile`.
    """
    module = _as_module(mod, allow_links_into)
    names = [name.name_hint for name in module.get_global_vars()]
    name = function or (names[0] if len(names) == 1 else "main")
    return lambda *args, **kwargs: _core.evaluate(module, name, *args, **kwargs)

"""The decorators. Each hands the source of what it decorates to the native parser, with the Python names around it."""

import builtins
import functools
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from .. import _core
from .._node import Item, predefined
from ..error import DiagnosticError, Error, InternalError, _invalid_argument
from ..ir import IRModule, diagnostics

_DIALECTS = {"auto": 0, "classic": 1, "current": 2}
_CO_NEWLOCALS = 2
# Scripts have their own `range`, `min` and so on, which also work on IR.
_BUILTINS = {name: value for name, value in vars(builtins).items() if name not in dir(predefined)}


def parse(text: str, file: str, names: Mapping[str, Any], dialect: str = "auto", check: bool = True) -> IRModule:
    if dialect not in _DIALECTS:
        raise _invalid_argument(f'`dialect` must be "auto", "classic" or "current", not {dialect!r}')
    causes: list[Any] = []
    try:
        module: IRModule = _core.parse_hosted(text, file, names, _DIALECTS[dialect], bool(check), causes)
    except InternalError:
        raise
    except Error as error:
        cause, *faults = causes or [None]
        diagnostics._render(faults)
        raise DiagnosticError(str(error), error.code) from cause
    return module


def _is_class_body(frame: FrameType) -> bool:
    return not frame.f_code.co_flags & _CO_NEWLOCALS and "__qualname__" in frame.f_locals and frame.f_back is not None


def _visible_names(frame: FrameType, definition: Any = None) -> ChainMap[str, Any]:
    scopes = [dict(frame.f_locals)] if frame.f_locals is not frame.f_globals else []
    if _is_class_body(frame) and frame.f_back:
        return ChainMap(*scopes, *_visible_names(frame.f_back, definition).maps)
    cells = (
        zip(definition.__code__.co_freevars, definition.__closure__, strict=True)
        if getattr(definition, "__closure__", None)
        else ()
    )
    captured = {name: cell.cell_contents for name, cell in cells if cell != type(cell)()}
    return ChainMap(captured, *scopes, getattr(definition, "__globals__", {}), frame.f_globals, _BUILTINS)


def _imports_tirx(file: str, frame: FrameType) -> bool:
    import linecache

    lines = linecache.getlines(file, frame.f_globals)
    return any("tirx" in line and re.match(r"\s*(from|import) .*\bscript\b.*\btirx\b", line) for line in lines)


def _source_of(definition: Any, frame: FrameType) -> tuple[str, str]:
    """The file of a function or class, and a text that has it at its own line and column under `@__decorator__`."""
    import inspect
    import linecache

    if isinstance(definition, type):
        # `inspect` finds classes by name, and not at all in notebooks. The body's code knows its line.
        bodies = [c for c in frame.f_code.co_consts if getattr(c, "co_name", None) == definition.__name__]
        earlier = [code for code in bodies if code.co_firstlineno <= frame.f_lineno]
        code = max(earlier, key=lambda code: code.co_firstlineno, default=None)
    else:
        code = getattr(definition, "__code__", None)
    try:
        file = code.co_filename if code else inspect.getfile(definition)
        first = code.co_firstlineno if code else inspect.getsourcelines(definition)[1]
        lines = inspect.getblock(linecache.getlines(file, frame.f_globals)[first - 1 :])
        start = next(i for i, line in enumerate(lines) if re.match(r"\s*(def|class)\b", line))
    except (OSError, TypeError, StopIteration):
        raise _invalid_argument(
            f"the source of {getattr(definition, '__name__', definition)!r} cannot be found;"
            " pass text to `relaxc.script.from_source` instead"
        ) from None
    indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
    head = ["if True:\n"] * bool(indent) + [f"{indent}@__decorator__\n"]
    return file, "\n" * (first + start - 1 - len(head)) + "".join(head + lines[start:])


def _is_in_module_class(frame: FrameType) -> bool:
    """Whether `frame` runs the body of a class that `ir_module` will read as a whole."""
    import linecache

    if not _is_class_body(frame):
        return False
    names = _visible_names(frame)
    for line in linecache.getlines(frame.f_code.co_filename, frame.f_globals)[frame.f_code.co_firstlineno - 1 :]:
        if re.match(r"\s*class\b", line):
            break
        if path := re.match(r"\s*@\s*([\w.]+)", line):
            root, *members = path[1].split(".")
            value = names.get(root)
            for member in members:
                value = getattr(value, member, None)
            if isinstance(value, Decorator) and value.kind == "module":
                return True
    return False


class Decorator:
    """`@I.ir_module`, `@R.function`, `@T.prim_func` or a macro. It can be called with options first."""

    def __init__(self, kind: str, native: Item, doc: str, options: Mapping[str, Any] | None = None) -> None:
        self.kind, self._native, self.__doc__, self._options = kind, native, doc, dict(options or {})
        self._finish: Callable[[Any], Any] = lambda module: module

    def followed_by(self, finish: Callable[[IRModule], Any], doc: str) -> "Decorator":
        """One that reads a class in the same way, and gives what `finish` makes of the module."""
        longer = Decorator(self.kind, self._native, doc)
        longer._finish = finish
        return longer

    def _script_value(self) -> Item:
        configured: Item = self._native(**self._options) if self._options else self._native
        return configured

    def __call__(self, definition: Any = None, /, **options: Any) -> Any:
        configured = Decorator(self.kind, self._native, self.__doc__ or "", self._options | options)
        configured._script_value()  # Refuses options that it does not have.
        if definition is None:
            return configured
        if not callable(definition) or isinstance(definition, type) != (self.kind == "module"):
            raise _invalid_argument(f"this decorator goes on a {'class' if self.kind == 'module' else 'def'}")
        frame = sys._getframe(1)
        if self.kind == "python" or (self.kind != "module" and _is_in_module_class(frame)):
            return definition
        file, text = _source_of(definition, frame)
        names = _visible_names(frame, definition).new_child({"__decorator__": configured})
        if self.kind == "macro":
            macro = _core.macro(text, file, names, bool(configured._options.get("hygienic", True)))
            return _Method(macro) if _is_class_body(frame) else macro
        dialect = "current" if configured._options.get("s_tir") else "auto"
        # The parser tells the dialect by the imports too, and the text has only the definition.
        text += "\n# from tvm.script import tirx\n" * _imports_tirx(file, frame)
        module = parse(text, file, names, dialect, check=self.kind != "relax")
        if self.kind == "module":
            return self._finish(_finish_module(definition, module))
        function = module[definition.__name__]
        function.__dict__["__name__"] = definition.__name__
        if self.kind == "relax" and configured._options.get("check_well_formed", True):
            _check_alone(function)
        return function


class _Method:
    """A macro that is defined in a class, and so takes the instance first."""

    def __init__(self, macro: Item) -> None:
        self._macro = macro

    def __get__(self, instance: object, owner: type) -> Any:
        return self._macro if instance is None else functools.partial(self._macro, instance)


def _check_alone(function: Any) -> None:
    """A function outside a module may use the globals, and bear the name, of one that it will join."""
    from ..relax.analysis import well_formed_diagnostics

    if faults := well_formed_diagnostics(function):
        raise DiagnosticError(faults[0].text, faults[0].code)


def _finish_module(definition: type, module: IRModule) -> Any:
    from ..relax import BasePyModule

    if not issubclass(definition, BasePyModule):
        module.__dict__["__name__"] = definition.__name__
        return module

    def initialize(self: BasePyModule, device: Any = None, target: Any = None) -> None:
        BasePyModule.__init__(self, module, device, target)

    functions = {var.name_hint: function for var, function in module.functions_items()}
    members = {
        "__init__": initialize,
        "__doc__": definition.__doc__,
        "ir_module": module,
        "pyfuncs": {name: getattr(definition, name) for name, f in functions.items() if f.attrs.get("is_pyfunc")},
        "script": module.script,
        "show": module.show,
    }
    return _ModuleClass(definition.__name__, (definition,), members)


class _ModuleClass(type):
    """A `BasePyModule` class also reads as the module that it holds."""

    ir_module: IRModule

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(cls.ir_module, name)

    def __getitem__(cls, name: Any) -> Any:
        return cls.ir_module[name]


class Annotation:
    """A constructor such as `R.Tensor`, as Python sees it.

    Python evaluates a signature before the decorator reads it, and outside a script a quoted extent or a device's name
    has no meaning yet. Such a call is put off until its result is used.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._script_value = make

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        def make() -> Any:
            return self._script_value()(*args, **kwargs)

        waits = any(map(_waits_for_script, [*args, *kwargs.values()])) or isinstance(kwargs.get("value"), str)
        try:
            return Annotation(make) if waits else make()
        except Error:
            return Annotation(make)

    def __getitem__(self, index: Any) -> Any:
        return self(*index) if isinstance(index, tuple) else self(index)

    def asobject(self) -> Any:
        """What it stands for, with a new symbol for each quoted name."""
        value = self._script_value()
        return value() if isinstance(value, Item) else value

    as_struct_info = asobject

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.asobject(), name)

    __iter__ = None


def _waits_for_script(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return any(isinstance(item, str) or _waits_for_script(item) for item in argument)
    return isinstance(argument, Annotation) and not isinstance(argument, _Constructor)


class _Constructor(Annotation):
    """One that has not been called."""

    def __init__(self, constructor: Item) -> None:
        super().__init__(lambda: constructor)
        self.__name__ = constructor.__name__


def annotation(constructor: Item) -> Annotation:
    return _Constructor(constructor)

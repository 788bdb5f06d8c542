"""Renders a model's chat template, in a sandbox, with what `transformers` gives it.

The caller's strings arrive in a `Disguise`. Comparisons and searches see through it, so that the template takes the
path that it would take with the strings themselves. Importing this module needs `jinja2`.
"""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from ._disguise import Disguise
from ._errors import fault

_DISGUISE = "the disguise"  # A variable that no template can name.
# The methods of `str` whose first argument is something to look for.
_SEARCHES = frozenset(
    {"startswith", "endswith", "find", "rfind", "index", "rindex", "count", "replace", "removeprefix", "removesuffix"}
    | {"split", "rsplit", "partition", "rpartition", "strip", "lstrip", "rstrip"}
)


class ChatTemplate:
    def __init__(self, source: str) -> None:
        environment = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation])
        environment.globals |= {"raise_exception": _refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
        environment.filters |= {name: _searching(environment.filters[name]) for name in ("replace", "trim")}
        environment.filters |= {"tojson": _to_json, "revealed": _revealed}
        try:
            tree = _RevealComparisons().visit(environment.parse(source))
            self.characters = {*source, *"".join(str(constant.value) for constant in tree.find_all(nodes.Const))}
            self._template = environment.from_string(tree.set_environment(environment))
        except jinja2.TemplateSyntaxError as error:
            raise fault("invalid-model", f"line {error.lineno} of the chat template: {error.message}") from error
        except (RecursionError, SyntaxError) as error:  # Such as a `break` outside a loop.
            raise fault("invalid-model", f"the chat template cannot be compiled: {error}") from error

    def render(self, variables: Mapping[str, Any], disguise: Disguise) -> str:
        try:
            return self._template.render({**variables, _DISGUISE: disguise})
        except _RefusalError as error:
            cause = disguise.reveal(str(error))
            raise fault("invalid-argument", f"the chat template refuses these messages: {cause}") from error
        except SecurityError as error:
            raise fault("invalid-model", f"the chat template tries to leave its sandbox: {error}") from error
        except Exception as error:  # A template is a program, and can raise anything.
            cause = disguise.reveal(f"{type(error).__name__}: {error}")
            raise fault("invalid-model", f"the chat template failed: {cause}") from error


class _RefusalError(Exception):
    pass


def _refuse(message: object) -> NoReturn:
    raise _RefusalError(message)


class _Sandbox(ImmutableSandboxedEnvironment):
    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if args and getattr(function, "__name__", None) in _SEARCHES:
            args = (context[_DISGUISE].like(getattr(function, "__self__", None), args[0]), *args[1:])
        return super().call(context, function, *args, **kwargs)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        """Jinja's own gives a value that prints as nothing."""
        raise SecurityError(f"it uses the attribute `{attribute}` of a {type(obj).__name__}")


class _Generation(Extension):
    """`{% generation %}` marks the assistant's part for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _RevealComparisons(NodeTransformer):
    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        sides: list[nodes.Compare | nodes.Operand] = [node, *node.ops]
        for side in sides:
            side.expr = nodes.Filter(side.expr, "revealed", [], [], None, None, lineno=node.lineno)
        return node


@jinja2.pass_context
def _revealed(context: Context, value: Any) -> Any:
    return context[_DISGUISE].reveal(value)


def _searching(original: Callable[..., Any]) -> Callable[..., Any]:
    """A filter whose first argument is something to look for."""

    @jinja2.pass_context
    def search(context: Context, subject: Any, *args: Any, **kwargs: Any) -> Any:
        return context.call(original, subject, *context[_DISGUISE].like(subject, args[:1]), *args[1:], **kwargs)

    return search


@jinja2.pass_context
def _to_json(
    context: Context,
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> Any:
    """Jinja's own escapes HTML."""
    disguise = context[_DISGUISE]
    plain = disguise.reveal(value)
    text = json.dumps(plain, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
    return text if plain == value else disguise.hide(text)

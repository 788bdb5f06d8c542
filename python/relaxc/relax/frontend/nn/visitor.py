"""Rewriting the tree of a model, for example to quantise its layers."""

from typing import Any

from .core import Effect, Module, ModuleDict, ModuleList, Parameter


class Mutator:
    """What a `visit_` method returns takes the place of the node. `name` is the node's path."""

    def visit_module(self, name: str, node: Module) -> Any:
        return self.visit(name, node)

    def visit_modulelist(self, name: str, node: ModuleList) -> Any:
        return self.visit(name, node)

    def visit_effect(self, name: str, node: Effect) -> Any:
        return self.visit(name, node)

    def visit_param(self, name: str, node: Parameter) -> Any:
        return self.visit(name, node)

    def visit(self, name: str, node: Any) -> Any:
        """Visits the parts of `node`, and returns it."""
        methods = [
            (ModuleList, self.visit_modulelist),
            (Module, self.visit_module),
            (Effect, self.visit_effect),
            (Parameter, self.visit_param),
        ]
        for key, child in node._children() if isinstance(node, Module) else ():
            method: Any = next((method for kind, method in methods if isinstance(child, kind)), None)
            replacement = method(f"{name}.{key}" if name else key, child) if method else child
            if isinstance(node, ModuleList):
                node[int(key)] = replacement
            elif isinstance(node, ModuleDict):
                node[key] = replacement
            else:
                setattr(node, key, replacement)
        return node

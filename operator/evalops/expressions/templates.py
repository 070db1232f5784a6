"""Templates, and YAML trees with templates at their leaves."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from evalops.expressions import ExpressionError, Scope
from evalops.text import as_text

Render = Callable[[Scope], Any]


def is_template(source: str) -> bool:
    return "{{" in source or "{%" in source


def has_templates(tree: Any) -> bool:
    if isinstance(tree, dict | list):
        return any(map(has_templates, tree.values() if isinstance(tree, dict) else tree))
    return isinstance(tree, str) and is_template(tree)


@lru_cache(maxsize=512)
def compile_template(source: str, names: frozenset[str]) -> Render:
    """A lone `{{ expression }}` keeps its type; anything else renders as text."""
    if not is_template(source):
        return lambda _scope: source
    from evalops.expressions.jinja import compile_jinja  # only runs that use a template pay for the import

    return compile_jinja(source, names)


def compile_text(source: str, names: frozenset[str]) -> Callable[[Scope], str]:
    render = compile_template(source, names)

    def text(scope: Scope) -> str:
        if (value := render(scope)) is None:
            raise ExpressionError(f"template {source.strip()} is null where text is needed")
        return as_text(value)

    return text


def compile_tree(tree: Any, names: frozenset[str]) -> Render:
    if not has_templates(tree):
        return lambda _scope: tree
    if isinstance(tree, dict):
        members = {key: compile_tree(value, names) for key, value in tree.items()}
        return lambda scope: {key: render(scope) for key, render in members.items()}
    if isinstance(tree, list):
        items = [compile_tree(item, names) for item in tree]
        return lambda scope: [render(scope) for render in items]
    return compile_template(tree, names)

"""YAML as kubectl reads it, so that one manifest means the same on a laptop and on a cluster."""

import re
from collections.abc import Iterator
from typing import IO, Any

import yaml

from evalops.errors import InputError

Path = tuple[str | int, ...]

MAX_DEPTH = 100
MAX_NODES = 1_000_000  # of a file, with its aliases expanded
_TAG = "tag:yaml.org,2002:"
_FLOAT = re.compile(r"^[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?$")
_SURPRISING = re.compile(r"0\d+|yes|no|on|off", re.IGNORECASE)
_HINTS = {
    rb" *\t": "indent with spaces, not tabs",
    rb"(?: *-?|[^:]*:)\xc2\xa0": "it has a no-break space; type plain spaces instead",
    rb" *```": "remove the code fence",
}
_INTEGER = re.compile(r"^[-+]?(0b[01_]+|0[0-7_]*|[1-9][0-9_]*|0x[0-9a-fA-F_]+)$")


class Loader(yaml.CSafeLoader):
    """Dates and `1:30` stay text and `1e-3` is a number, as in Go's reader. Keys are text, and unique."""

    yaml_implicit_resolvers = {
        first: [entry for entry in entries if entry[0].removeprefix(_TAG) in ("bool", "null", "merge")]
        for first, entries in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.CSafeLoader.yaml_constructors.items()
        if tag is None or tag.removeprefix(_TAG) in ("null", "bool", "int", "float", "str", "seq", "map")
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


Loader.add_implicit_resolver(_TAG + "int", _INTEGER, list("-+0123456789"))
Loader.add_implicit_resolver(_TAG + "float", _FLOAT, list("-+.0123456789"))


def documents(content: bytes | IO[bytes], name: str) -> Iterator[tuple[Any, yaml.Node]]:
    """Each document's value, and its nodes, which know their lines."""
    content = content if isinstance(content, bytes) else content.read()
    loader, room = Loader(content), MAX_NODES
    try:
        _limit_depth(content)
        while loader.check_node() and (node := loader.get_node()):
            room = _inspect(node, room)
            yield loader.construct_document(node), node
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        within = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark else ""
        number = mark.line + 1 if mark else 1
        near = content.splitlines()[max(0, number - 2) : number]
        hint = "".join(f"; {hint}" for start, hint in _HINTS.items() if any(re.match(start, line) for line in near))
        raise InputError(f"{name}:{number}: broken YAML: {error.problem}{within}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise InputError(f"{name}:{line}: this is not UTF-8 text ({error.reason}); save the file as UTF-8") from None
    except (ValueError, KeyError) as error:
        raise InputError(f"{name}: broken YAML: a value does not fit its tag: {error}") from None
    finally:
        loader.dispose()


def _refuse(problem: str, at: yaml.Node | yaml.Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)  # type: ignore[arg-type]


def _limit_depth(content: bytes) -> None:
    """Before composing, which recurses in C and would crash."""
    depth = 0
    for event in yaml.parse(content, Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _refuse(f"it is nested more than {MAX_DEPTH} levels deep", event)


def _inspect(root: yaml.Node, room: int) -> int:
    """Walks the document with its aliases expanded, and gives the room for nodes that is left."""
    stack = [(root, 0)]
    for left in range(room, 0, -1):
        if not stack:
            return left
        if len(stack) > left:
            break
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise _refuse(f"its aliases nest more than {MAX_DEPTH} levels deep", node)
        if isinstance(node, yaml.SequenceNode):
            stack += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _refuse('a value that starts with {{ needs quotes round it: "{{ ... }}"', key)
                if key.value in seen:
                    raise _refuse(f"{key.value} is set twice; keep one, or put --- between two objects", key)
                seen.add(key.value)
                stack.append((value, depth + 1))
    raise _refuse(f"the file holds more than {MAX_NODES:,} values", root)


def surprises(node: yaml.Node, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Scalars that a person reads as text and YAML as something else, such as 0123 (83) or no (false)."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from surprises(value, (*path, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from surprises(item, (*path, index))
    elif node.tag != _TAG + "str" and _SURPRISING.fullmatch(node.value):
        yield path, node.value


def line_of(node: yaml.Node, path: Path) -> int:
    """The line of the deepest part of the path that the document has."""
    mark = node.start_mark
    for step in path:
        if isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == step]):
            mark, node = found[0][0].start_mark, found[0][1]
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            mark = node.start_mark
        else:
            break
    return mark.line + 1

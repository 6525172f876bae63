"""The files in stored/ were written by releases. Add to them; never regenerate them to make a test pass."""

import json
from pathlib import Path

STORED = Path(__file__).parent / "stored"


def stored(name):
    return json.loads((STORED / name).read_text(encoding="utf-8"))


def lost(old, new, path=""):
    """Where `new` no longer holds what `old` does. A mapping may have gained keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from lost(value, new[key], f"{path}/{key}") if key in new else [f"{path}/{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from lost(*pair, f"{path}/{index}")
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"


def _forms(node, root, seen=()):
    """A schema and all that stands in for it."""
    if isinstance(node, dict) and id(node) not in seen:
        yield node
        others = [*node.get("anyOf", ()), *node.get("allOf", ()), *node.get("oneOf", ())]
        others += [node.get("then"), node.get("else"), node.get("items")]
        if "$ref" in node:
            others.append(root)
            for name in node["$ref"].split("/")[1:]:
                others[-1] = others[-1][name]
        for other in others:
            yield from _forms(other, root, (*seen, id(node)))


def schema_keys(root, nodes=None, path=""):
    """Each dotted key with its choices and default. A list counts as its items, and `*` is a name of the user's."""
    forms = {id(form): form for node in nodes or [root] for form in _forms(node, root)}.values()
    facts, children = {}, {}
    for form in forms:
        for choice in form.get("enum", [form["const"]] if "const" in form else ()):
            facts.setdefault("enum", []).append(choice)
        if "default" in form:
            facts["default"] = form["default"]
        for name, child in form.get("properties", {}).items():
            if child is not False:
                children.setdefault(name, []).append(child)
        if isinstance(form.get("additionalProperties"), dict):
            children.setdefault("*", []).append(form["additionalProperties"])
    keys = {path: facts} if path and not path.endswith("*") else {}
    for name, child in children.items():
        keys |= schema_keys(root, child, f"{path}.{name}".lstrip("."))
    return keys

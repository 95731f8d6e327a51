"""Kimi K2.6's tool declarations, written as TypeScript.

A `$ref` is written as its name and never followed, so cycles and fan-out cost nothing.
"""

from typing import Any

from zenbat import JsonObject, PromptBudget, to_json

_LIMITS = {
    "string": ("maxLength", "minLength", "pattern"),
    "number": ("maximum", "minimum"),
    "integer": ("maximum", "minimum"),
    "array": ("maxItems", "minItems"),
}
_LISTED_TYPES = {
    **{name: name for name in ("string", "number", "boolean", "null")},
    "integer": "number",
    "object": "{}",
    "array": "Array<any>",
}
_ENUM_TYPES: dict[str, Any] = {"string": str, "number": int | float, "integer": int, "boolean": bool}


class _Inexpressible(Exception):
    pass


def declare_tools(tools: list[JsonObject], budget: PromptBudget) -> str | None:
    """`tools` have their keys sorted. None if any part of any tool has no TypeScript form."""
    try:
        functions = [_Function(budget).declare(tool["function"]) for tool in tools]
    except _Inexpressible, TypeError, AttributeError, KeyError:
        # The last three are what a malformed schema raises.
        return None
    return "# Tools\n\n## functions\nnamespace functions {\n" + "\n".join(functions) + "\n}\n"


class _Function:
    def __init__(self, budget: PromptBudget) -> None:
        self._budget = budget
        self._definitions: JsonObject = {}
        self._refers_to_itself = False

    def declare(self, function: JsonObject) -> str:
        parameters = function.get("parameters") or {}
        fields, additional = self._entries(parameters, 0)
        if self._refers_to_itself:
            argument, text = "parameters", f"interface parameters {_braces([text for _, text in fields], 0)}\n"
        else:
            argument, text = _object(parameters, fields, additional, 0), ""
        # A definition that is first met inside another one can be referred to, but is not written.
        interfaces = [
            f"{self._comment(schema.get('description'), 0)}interface {name} {self._type(schema, 0)}\n"
            for name, schema in list(self._definitions.items())
        ]
        comment = self._comment(function.get("description"), 0)
        return f"{text}{''.join(interfaces)}{comment}type {function['name']} = (_: {argument}) => any;"

    def _type(self, schema: Any, depth: int) -> str:
        if schema is True or schema == {}:
            return "any"
        if schema is False:
            return "null"
        if not isinstance(schema, dict):
            raise _Inexpressible
        if "$ref" in schema:
            return self._reference(schema["$ref"])
        if "anyOf" in schema:
            return " | ".join([self._type(member, depth) for member in schema["anyOf"]])
        if "enum" in schema:
            return _enum(schema)
        kind = schema["type"]
        if isinstance(kind, list):
            return " | ".join([_LISTED_TYPES[name] for name in kind])
        if kind == "object":
            return _object(schema, *self._entries(schema, depth), depth)
        if kind == "array":
            return self._array(schema.get("items") or True, depth)
        if not isinstance(kind, str):
            raise _Inexpressible
        return "number" if kind == "integer" else kind

    def _reference(self, target: str) -> str:
        if target == "#":
            self._refers_to_itself = True
            return "parameters"
        name = target.rpartition("/")[2]
        if not target.startswith("#/$defs/") or name not in self._definitions:
            raise _Inexpressible
        return name

    def _array(self, item: Any, depth: int) -> str:
        if doc := self._doc(item, depth + 1):
            return f"Array<\n{doc}{'  ' * (depth + 1)}{self._type(item, depth + 1)}\n{'  ' * depth}>"
        return f"Array<{self._type(item, depth)}>"

    def _entries(self, schema: JsonObject, depth: int) -> tuple[list[tuple[str, str]], list[str]]:
        """An object's fields, each with its name, and its entry for additional properties, if it has one."""
        self._definitions.update((schema.get("$defs") or {}).items())
        indent = "  " * (depth + 1)
        additional = []
        if (other := schema.get("additionalProperties")) is not None:
            additional.append(f"{indent}[k: string]: {'never' if other is False else self._type(other, depth + 1)}")
        required = _required(schema)
        fields = []
        for name, field in schema.get("properties", {}).items():
            self._budget.spend(len(indent))
            default = field.get("default") if isinstance(field, dict) else None
            doc = self._doc(field, depth + 1)
            if default is not None:
                shown = repr(default) if isinstance(default, int | float) else to_json(default)
                doc += f"{indent}// Default: {shown}\n"
            fields.append(
                (name, f"{doc}{indent}{name}{'' if name in required else '?'}: {self._type(field, depth + 1)}")
            )
        return fields, additional

    def _doc(self, schema: Any, depth: int) -> str:
        if not isinstance(schema, dict):
            return ""
        doc = self._comment(schema.get("description"), depth)
        kind = schema.get("type")
        if isinstance(kind, str) and not schema.keys() & {"$ref", "anyOf", "enum"}:
            limits = [f"{key}: {schema[key]}" for key in _LIMITS.get(kind, ()) if key in schema]
            if limits:
                doc += f"{'  ' * depth}// {', '.join(limits)}\n"
        return doc

    def _comment(self, description: Any, depth: int) -> str:
        if not description:
            return ""
        lead = "  " * depth + "// "
        lines = description.split("\n")
        self._budget.spend(len(lines) * len(lead))
        return "".join([f"{lead}{line}\n" if line else "\n" for line in lines])


def _required(schema: JsonObject) -> set[str]:
    return set(schema.get("required", ())) if schema.get("properties") else set()


def _object(schema: JsonObject, fields: list[tuple[str, str]], additional: list[str], depth: int) -> str:
    required = _required(schema)
    ordered = sorted(fields, key=lambda field: field[0] not in required)
    return _braces([text for _, text in ordered] + additional, depth)


def _braces(entries: list[str], depth: int) -> str:
    return "{\n" + ",\n".join(entries) + "\n" + "  " * depth + "}" if entries else "{}"


def _enum(schema: JsonObject) -> str:
    kind = schema.get("type")
    if isinstance(kind, list):
        if len(kind) != 1 and (len(kind) != 2 or "null" not in kind):
            raise _Inexpressible
        kind = next((name for name in kind if name != "null"), "null")
    values = schema["enum"]
    if not all(value is None or isinstance(value, _ENUM_TYPES.get(kind or "", object)) for value in values):
        raise _Inexpressible
    return " | ".join([f'"{value}"' if isinstance(value, str) else str(value) for value in values])

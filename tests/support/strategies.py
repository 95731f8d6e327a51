"""Hypothesis strategies for requests."""

import json

from hypothesis import strategies as st

words = st.text(st.sampled_from("abc XYZ\n\t09.,'\"\\<>&{}é你🙂"), min_size=1, max_size=12)
names = st.sampled_from(["read", "write", "find_all", "type", "items"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names | words, inner, max_size=3),
    max_leaves=6,
)
json_objects = st.dictionaries(names, json_values, max_size=3)

_KEYWORDS = ["description", "default", "enum", "required", "minimum", "$ref", "$defs", "anyOf", "type", "properties"]
schemas = st.recursive(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["string", "integer", "boolean"])}, optional={"description": words, "default": words}
    )
    | st.dictionaries(st.sampled_from(_KEYWORDS), json_values, max_size=2),
    lambda inner: (
        st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries({"type": st.just("object"), "properties": st.dictionaries(names, inner, max_size=3)})
    ),
    max_leaves=4,
)
_functions = st.fixed_dictionaries(
    {
        "name": names,
        "parameters": st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(names, schemas, max_size=3)}
        ),
    },
    optional={"description": words, "strict": st.booleans()},
)


def _parts(texts):
    return [{"type": "text", "text": text} for text in texts]


@st.composite
def twins(draw, plain=False):
    """One valid conversation, as a Chat Completions body and as a Messages body.

    `plain` leaves out what the engine converts differently in the two: later system messages, and results in parts.
    """
    chat, messages = {"messages": []}, {"messages": []}
    some_text = st.lists(words, min_size=1, max_size=3).map(_parts)
    if system := draw(st.none() | words):
        chat["messages"].append({"role": "system", "content": system})
        messages["system"] = system
    roles = st.sampled_from(["user", "assistant"] if plain else ["user", "assistant", "system"])
    for turn, role in enumerate(["user", *draw(st.lists(roles, max_size=5))]):
        if role != "assistant":
            content = draw(words if role == "system" else words | some_text)
            chat["messages"].append({"role": role, "content": content})
            messages["messages"].append({"role": role, "content": content})
            continue
        text, thought = draw(some_text), draw(st.none() | words)
        calls = {
            f"id{turn}_{n}": call for n, call in enumerate(draw(st.lists(st.tuples(names, json_objects), max_size=3)))
        }
        result = words if plain else words | some_text
        results = {call_id: draw(result) for call_id in draw(st.permutations(list(calls)))}
        tool_calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call_id, (name, arguments) in calls.items()
        ]
        chat["messages"].append({"role": role, "content": text, "reasoning": thought, "tool_calls": tool_calls})
        chat["messages"] += [{"role": "tool", "tool_call_id": key, "content": value} for key, value in results.items()]
        blocks = ([{"type": "thinking", "thinking": thought}] if thought else []) + text
        blocks += [{"type": "tool_use", "id": key, "name": name, "input": args} for key, (name, args) in calls.items()]
        answers = [{"type": "tool_result", "tool_use_id": key, "content": value} for key, value in results.items()]
        messages["messages"] += [{"role": role, "content": blocks}, {"role": "user", "content": answers}]
    functions = draw(st.lists(_functions, max_size=3))
    chat["tools"] = [{"type": "function", "function": function} for function in functions]
    messages["tools"] = [
        {"input_schema" if key == "parameters" else key: value for key, value in function.items()}
        for function in functions
    ]
    return chat, messages


@st.composite
def damaged(draw, bodies):
    """A body in which one value, at any depth, is replaced by any other."""
    body = json.loads(json.dumps(draw(bodies)))
    parent, key = body, draw(st.sampled_from(list(body)))
    while isinstance(child := parent[key], dict | list) and child and draw(st.integers(0, 4)):
        parent, key = child, draw(st.sampled_from(list(child) if isinstance(child, dict) else range(len(child))))
    parent[key] = draw(json_values | st.sampled_from(["tool_result", "image", "document", "tool", "tool_reference"]))
    return body

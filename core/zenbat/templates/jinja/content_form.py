"""Whether the engine gives a template lists of parts or strings. It goes by the syntax, not by what would work."""

from jinja2 import nodes


def takes_lists(tree: nodes.Template) -> bool:
    """True if the template has a loop over a message's content."""
    loops = list(tree.find_all(nodes.For))
    histories = _aliases(tree, "messages")
    targets = [loop.target for loop in loops if _dotted(_bare(loop.iter)) in histories]
    if not all(isinstance(target, nodes.Name) for target in targets):
        return False
    messages = {_dotted(target) for target in targets}

    def is_content(node: nodes.Node) -> bool:
        match _bare(node):
            case (
                nodes.Getattr(node=owner, attr="content") | nodes.Getitem(node=owner, arg=nodes.Const(value="content"))
            ):
                return _dotted(owner) in messages
        return False

    # For each loop in a macro, the parameters through which the macro is given content.
    parameters: dict[int, set[str]] = {}
    calls = list(tree.find_all(nodes.Call))
    for macro in tree.find_all(nodes.Macro):
        names = [parameter.name for parameter in macro.args]
        given = {
            name
            for call in calls
            if _dotted(call.node) == macro.name
            for name, value in (*zip(names, call.args, strict=False), *[(word.key, word.value) for word in call.kwargs])
            if name in names and is_content(value)
        }
        for loop in macro.find_all(nodes.For):
            parameters[id(loop)] = given or parameters.get(id(loop), set())

    for loop in loops:
        name = loop.iter.name if isinstance(loop.iter, nodes.Name) else None
        if is_content(loop.iter) or name in parameters.get(id(loop), {"content"}):
            return isinstance(loop.target, nodes.Name)
    return False


def _aliases(tree: nodes.Template, name: str) -> set[str | None]:
    """The variables and namespace fields that are set, in any number of steps, from `name` or a slice of it."""
    steps: list[tuple[str | None, str | None]] = []
    for assignment in tree.find_all(nodes.Assign):
        target, value = _dotted(assignment.target), assignment.node
        if isinstance(assignment.target, nodes.Name) and isinstance(value, nodes.Call):
            if _dotted(value.node) == "namespace":
                steps += [(f"{target}.{word.key}", _dotted(_bare(word.value))) for word in value.kwargs]
        elif target:
            steps.append((target, _dotted(_bare(value))))
    known: set[str | None] = {name}
    while new := {target for target, source in steps if source in known} - known:
        known |= new
    return known


def _bare(node: nodes.Node | None) -> nodes.Node | None:
    """Without its filters, tests and slices."""
    match node:
        case nodes.Filter(node=inner) | nodes.Test(node=inner) | nodes.Getitem(node=inner, arg=nodes.Slice()):
            return _bare(inner)
    return node


def _dotted(node: nodes.Node | None) -> str | None:
    match node:
        case nodes.Name(name=name):
            return name
        case nodes.NSRef(name=name, attr=attribute):
            return f"{name}.{attribute}"
        case nodes.Getattr(node=owner, attr=attribute) if start := _dotted(owner):
            return f"{start}.{attribute}"
    return None

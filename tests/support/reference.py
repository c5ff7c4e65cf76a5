"""Makes docs/providers/reference.md from the code. Run this file to bring that page up to date."""

import ast
import inspect
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

from kalender import provider
from kalender.series import Item, SeriesState, Service

PAGE = Path(__file__).parents[2] / "docs/providers/reference.md"
_TYPES = (
    "ProviderInfo Login AccountContext Suggestion Calendar Capabilities Limits Window Listing Gap "
    "Event EventRef Person Attendee Reminder Attachment GuestPermissions WorkingLocation Fields "
    "Snapshot WholeEvent"
)
_WORDS = ("Scope", "Notify", "Delivery", "Status", "Visibility", "Response", "Kind")
_HEAD = """# Reference for providers

The types and hooks of `kalender.provider`, and the service of `kalender.series`. [The provider
API](../provider-api.md) tells how they work together. This page is made from the code, by
`python tests/support/reference.py`.
"""


def _tree(kind):
    return ast.parse(dedent(inspect.getsource(kind))).body[0]


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def _code(node):
    return f"`{_cell(ast.unparse(node))}`" if node else ""


def _table(kind):
    tree, rows = _tree(kind), ["| name | type | default | |", "| --- | --- | --- | --- |"]
    for node, following in pairwise([*tree.body, None]):
        if isinstance(node, ast.AnnAssign):
            text = following.value.value if isinstance(following, ast.Expr) else ""
            default = node.value
            if isinstance(default, ast.Call) and ast.unparse(default.func) == "field":
                first = default.keywords[0]
                default = first.value if first.arg == "default" else ast.Call(first.value, [], [])
            cells = (_code(node.target), _code(node.annotation), _code(default), _cell(text))
            rows.append(f"| {' | '.join(cells)} |")
    bases = [f"It also has all of `{b.id}`." for b in tree.bases if b.id in _TYPES.split()]
    members = [f"- `{name}`: {_cell(text)}" for name, text in _methods(tree) if text]
    parts = (ast.get_docstring(tree), *bases, "\n".join(rows), "\n".join(members))
    return [f"### {kind.__name__}", *filter(None, parts)]


def _members(kind):
    tree = _tree(kind)
    pairs = zip(tree.body[1::2], tree.body[2::2], strict=True)
    lines = (f"- {_code(member.targets[0])}: {text.value.value}" for member, text in pairs)
    return [f"### {kind.__name__}", ast.get_docstring(tree), "\n".join(lines)]


def _methods(tree):
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[0] != "_":
            arguments = ", ".join(map(ast.unparse, node.args.args[1:]))
            is_property = "property" in map(ast.unparse, node.decorator_list)
            call = node.name if is_property else f"{node.name}({arguments})"
            yield f"{call} -> {ast.unparse(node.returns)}", ast.get_docstring(node)


def _calls(kind):
    for call, text in _methods(_tree(kind)):
        if text:
            yield from (f"### {call.partition('(')[0]}", f"`{call}`", text)


def page():
    words = (
        f"- `{n}`: {', '.join(f'`{w}`' for w in getattr(provider, n).__args__)}" for n in _WORDS
    )
    parts = [_HEAD.strip(), "## Types", "\n".join(words)]
    for name in _TYPES.split():
        parts += _table(getattr(provider, name))
    parts += _members(provider.Certainty)
    parts += ["## Hooks", inspect.getdoc(provider.hooks), *_calls(provider.Hooks)]
    errors = (kind for kind in vars(provider.errors).values() if inspect.isclass(kind))
    raised = (f"- `{k.__name__}`: {_cell(k.__doc__)}" for k in errors if issubclass(k, Exception))
    parts += ["## Errors", inspect.getdoc(provider.errors), "\n".join(raised)]
    parts += ["## A service with series", inspect.getdoc(Service), *_table(Item)]
    parts += [*_table(SeriesState), *_calls(Service)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

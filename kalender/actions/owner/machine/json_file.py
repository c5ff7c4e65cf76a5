"""Changing one value in JSON that may have comments and trailing commas, and no other byte."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jsonc

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_GAP = re.compile(rf"(?:\s++|{_COMMENT})*+", re.DOTALL)
_SCALAR = re.compile(rf"{_STRING}|[-+.\w]++")
_TO_BRACKET = re.compile(rf'(?:[^][{{}}"/]++|{_STRING}|{_COMMENT})*+([][{{}}])', re.DOTALL)
_CLOSED = re.compile(rf'(?:[^"/]++|{_STRING}|{_COMMENT}|/(?!\*))*+', re.DOTALL)
_INDENT = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class _Member:
    """A key, and where its parts are in the text."""

    key: str
    start: int
    value: int
    end: int
    comma: int | None


def loads(text: str) -> Any:
    """Parse it. A file with no value yet, as editors make it, counts as an empty object."""
    with suppress(ValueError):  # Ten times as fast, and Claude Code's file can have megabytes.
        return json.loads(text, parse_float=str)
    # jsonc would search the rest of the text anew from each such opening.
    if (closed := _CLOSED.match(text)) and closed.end() < len(text):
        line = text.count("\n", 0, closed.end()) + 1
        raise ValueError(f"a string or comment in line {line} is not closed")
    try:
        return {} if _skip(text, 0) == len(text) else jsonc.loads(text, parse_float=str)
    except json.JSONDecodeError as error:
        # The position is one in the text without its comments.
        exact = text.startswith(error.doc[: error.pos])
        raise ValueError(str(error) if exact else error.msg.removesuffix(" at")) from None


def change(text: str, path: Sequence[str], old: Any, new: Any) -> str:
    """Turn the value at `path` from `old` into `new`, key by key. None is no value."""
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            text = change(text, [*path, key], old.get(key), new.get(key))
        return text
    if _skip(text, 0) == len(text):
        end = _line_end(text)
        text += f"{end if text and text[-1] not in _line_end(text) else ''}{{}}{end}"
    start = _skip(text, 0)
    for depth, key in enumerate(path, 1):
        members, close = _members(text, start)
        found = [member for member in members if member.key == key]
        if len(found) > 1:
            raise ValueError(f'it has "{key}" twice')
        vacant = not found or text.startswith("null", found[0].value)
        if vacant:
            for inner in reversed(path[depth:]):
                new = {inner: new}
        if not found:
            return _append(text, start, members, close, key, new)
        if depth == len(path) and new is None:
            return _drop(text, start, members, close, found[0])
        start = found[0].value
        if vacant:
            break
    indent = _indent_at(text, start) if "\n" in text[start : found[0].end] else None
    return text[:start] + _dumps(text, new, indent) + text[found[0].end :]


def _members(text: str, start: int) -> tuple[list[_Member], int]:
    """The members of the object that opens at `start`, and where it closes."""
    members, at = [], _skip(text, start + 1)
    while text[at] != "}":
        if text[at] != '"':
            raise ValueError("it has a comma where a key belongs")
        key_end = _value_end(text, at)
        value = _skip(text, _skip(text, key_end) + 1)
        end = _value_end(text, value)
        after = _skip(text, end)
        comma = after if text[after] == "," else None
        members.append(_Member(json.loads(text[at:key_end]), at, value, end, comma))
        at = _skip(text, after + 1) if comma else after
    return members, at


def _append(text: str, start: int, members: list[_Member], close: int, key: str, new: Any) -> str:
    name = json.dumps(key, ensure_ascii=False)
    if members and "\n" not in text[start : members[-1].start]:
        at = members[-1].end
        return f"{text[:at]}, {name}: {_dumps(text, new, None)}{text[at:]}"
    outer = _indent_at(text, start)
    indent = _indent_at(text, members[-1].start) if members else outer + _indent_step(text)
    head = text[:close].rstrip()
    tail = (
        text[len(head) :]
        if "\n" in text[len(head) : close]
        else _line_end(text) + outer + text[close:]
    )
    added = f"{_line_end(text)}{indent}{name}: {_dumps(text, new, indent)}"
    if members and members[-1].comma:
        added += ","
    elif members:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    return head + added + tail


def _drop(text: str, start: int, members: list[_Member], close: int, member: _Member) -> str:
    head, tail = text[: member.start], text[member.end :]
    if member.comma:
        tail = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(members) > 1 and (comma := members[-2].comma):
        head = head[:comma] + head[comma + 1 :]
    if not (head[start + 1 :] + tail[: close - len(text) + len(tail)]).strip():
        return text[: start + 1] + text[close:]
    # The line break before it stays unless another follows: it may be what ends a comment.
    own_lines = tail.lstrip(" \t").startswith(("\r", "\n"))
    head = head.rstrip(" \t")
    return (head.removesuffix("\n").removesuffix("\r") if own_lines else head) + tail


def _dumps(text: str, value: Any, indent: str | None) -> str:
    """Write a value in the style of `text`, on one line if there is no `indent`."""
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    lines = json.dumps(value, ensure_ascii=False, indent=_indent_step(text))
    return lines.replace("\n", _line_end(text) + indent)


def _value_end(text: str, start: int) -> int:
    if scalar := _SCALAR.match(text, start):
        return scalar.end()
    depth = 0
    for bracket in _TO_BRACKET.finditer(text, start):
        depth += 1 if bracket[1] in "{[" else -1
        if not depth:
            return bracket.end()
    raise ValueError("a value does not end")


def _skip(text: str, at: int) -> int:
    """Where the white space and comments at `at` end."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _indent_at(text: str, at: int) -> str:
    found = _INDENT.match(text, text.rfind("\n", 0, at) + 1)
    return found[0] if found else ""


def _indent_step(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"

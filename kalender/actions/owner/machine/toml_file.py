"""Changing one table in TOML, and no other byte.

tomlkit gets only that table's own lines where it can. Given a whole file, it regroups tables, and
deletes with one table the comments above the next.
"""

import re
import tomllib
from collections.abc import MutableMapping, Sequence
from typing import Any

import tomlkit

_HEADER = re.compile(r"^[ \t]*\[.*", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*\n?", re.MULTILINE)


def loads(text: str) -> Any:
    return tomllib.loads(text, parse_float=str)


def dumps(path: Sequence[str], table: dict[str, Any]) -> str:
    return _edit("", path, None, table)


def change(text: str, path: Sequence[str], old: Any, new: Any) -> str:
    """Turn the table at `path` from `old` into `new`, key by key. None is no table."""
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        return change(text.replace("\r\n", "\n"), path, old, new).replace("\n", "\r\n")
    if old is None:
        gap = "\n" if text.endswith("\n") else "\n\n" if text else ""
        appended = text + gap + dumps(path, new)
        # Nothing can be appended to a parent that is written inline.
        return appended if _parsed(appended) else _edit(text, path, old, new)
    sections = _sections(text)
    own = [index for index, section in enumerate(sections) if index and _is_below(section, path)]
    if not own:
        return _edit(text, path, old, new)
    tables = ""
    for index in own:
        table, sections[index] = _split_off_end(sections[index])
        tables += table
        if new is not None and index + 1 in own:
            tables, sections[index] = tables + sections[index], ""
    head, tail = "".join(sections[: own[0]]), "".join(sections[own[0] :])
    if new is not None:
        return head + _edit(tables, path, old, new) + tail
    if head.endswith("\n\n") and tail[:1] in ("", "\n"):
        head = head[:-1]
    return head + "".join(_COMMENT_LINE.findall(tables)) + tail


def _edit(text: str, path: Sequence[str], old: Any, new: Any) -> str:
    parent: Any
    parent = document = tomlkit.parse(text)
    for key in path[:-1]:
        if key not in parent:
            parent[key] = tomlkit.table(is_super_table=True)
        parent = parent[key]
    if not text:
        parent[path[-1]], old = tomlkit.table(), {}
    _set(parent, path[-1], old, new)
    return tomlkit.dumps(document)


def _set(table: MutableMapping[str, Any], key: str, old: Any, new: Any) -> None:
    if isinstance(old, dict) and isinstance(new, dict):
        for inner in new | old:
            _set(table[key], inner, old.get(inner), new.get(inner))
    elif new is None:
        del table[key]
    elif isinstance(new, dict):
        inline = tomlkit.inline_table()
        for inner, value in new.items():
            _set(inline, inner, None, value)
        table[key] = inline
    elif old != new:
        table[key] = new


def _sections(text: str) -> list[str]:
    """Split before each header. A line in a long string or array may only look like one."""
    sections, start = [], 0
    for header in _HEADER.finditer(text):
        if _parsed(f"{header[0]}\n") and _parsed(text[start : header.start()]) is not None:
            sections.append(text[start : header.start()])
            start = header.start()
    return [*sections, text[start:]]


def _is_below(section: str, path: Sequence[str]) -> bool:
    table = _parsed(section.partition("\n")[0] + "\n")
    for key in path:
        table = table.get(key) if isinstance(table, dict) else None
    return table is not None


def _split_off_end(section: str) -> tuple[str, str]:
    """A table, and the blank lines and comments after it."""
    lines = section.split("\n")
    while not lines[-1].strip() or lines[-1].lstrip().startswith("#"):
        lines.pop()
    end = len("\n".join(lines)) + 1
    return section[:end], section[end:]


def _parsed(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return None

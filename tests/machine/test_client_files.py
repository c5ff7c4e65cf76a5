"""Editing a client's file changes the entry and nothing else."""

import codecs
import json
import os
import random
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from kalender.actions.owner.machine import client_file
from kalender.actions.owner.machine.client_file import ClientFile
from kalender.actions.owner.machine.known_clients import named
from kalender.errors import OwnerError
from support.programs import wait_until

FIRST = {"command": "C:\\a b\\k.exe", "args": ["serve", 'ü "🗓" // #'], "env": {"A": "1", "B": "2"}}
SECOND = {"command": "/k", "args": [], "env": {"A": "1", "C": "/* 3 */"}, "type": "stdio"}
TEXTS = ["", "// no", "/* no", "*/", 'a"b', "\\", "}", ",]", "ü🗓", "kalender", "mcpServers"]
SEEDS = range(4000 if os.environ.get("KALENDER_TEST_EXHAUSTIVE") else 90)


def with_entry(path, content, entry, key="mcpServers"):
    path.write_bytes(content)
    return ClientFile(path, key, "kalender").content_with(entry)


def is_within(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


def random_json(chance):
    """A document, and its text with numbered comments in any gap."""

    def value(depth):
        kind = chance.randrange(4 if depth else 2)
        if kind < 2:
            return chance.choice([TEXTS, [None, True, -1, 10**30]][kind])
        items = [value(depth - 1) for _ in range(chance.randrange(3))]
        return items if kind == 2 else dict(zip(chance.sample(TEXTS, 2), items, strict=False))

    def gap():
        comment = f"note{chance.randrange(10**9)} {chance.choice(['', '}', ',', chr(34)])}"
        return chance.choice(["", "", " ", end, f"{end}\t", f"/*{comment}*/", f"//{comment}{end}"])

    def text(data):
        if not isinstance(data, dict | list):
            return json.dumps(data, ensure_ascii=chance.random() < 0.5)
        if isinstance(data, dict):
            parts, marks = [f"{text(k)}{gap()}:{gap()}{text(v)}" for k, v in data.items()], "{}"
        else:
            parts, marks = list(map(text, data)), "[]"
        inner = ",".join(f"{gap()}{part}{gap()}" for part in parts)
        return f"{marks[0]}{inner}{',' if parts and chance.random() < 0.3 else ''}{gap()}{marks[1]}"

    end = chance.choice(["\n", "\r\n"])
    servers = [(f"s{n}", value(2)) for n in range(chance.randrange(3))]
    if chance.random() < 0.4:
        servers.append(("kalender", SECOND | {"env": {"Z": "z", "A": "0"}, "trust": True}))
    pairs = [(f"k{n}", value(3)) for n in range(chance.randrange(3))]
    if servers or chance.random() < 0.5:
        pairs.append(("mcpServers", dict(chance.sample(servers, len(servers)))))
    document = dict(chance.sample(pairs, len(pairs)))
    return document, chance.choice(["", "\ufeff"]) + gap() + text(document) + gap()


def test_json_keeps_every_byte_around_the_entry(tmp_path):
    path = tmp_path / "mcp.json"
    for seed in SEEDS:
        document, text = random_json(random.Random(seed))
        content = original = text.encode()
        fresh = "kalender" not in document.get("mcpServers", {})
        for entry in (FIRST, SECOND, None):
            path.write_bytes(content := with_entry(path, content, entry))
            assert ClientFile(path, "mcpServers", "kalender").entry == entry, seed
            assert content.startswith(codecs.BOM_UTF8) == original.startswith(codecs.BOM_UTF8)
            assert b"\r" not in original or not re.search(b"(?<!\r)\n", content), seed
            if fresh:
                assert is_within(
                    original if entry else original.translate(None, b" \t\r\n,"), content
                ), seed
                assert re.findall(rb"note\d+", content) == re.findall(rb"note\d+", original), seed


TOML_PARTS = [
    '# about a\n[mcp_servers.a]\ncommand = "a"  # why\n',
    "[[skills.config]]\npath = 'x'\n",
    '[projects."/a b"]\ntrust = nan\n\n\n',
    "  [mcp_servers . 'kalender 2']\n  args = [\n  [1]\n,\n]\n",
    '[[skills.config]]\ntext = """\n[mcp_servers.kalender]\n# no comment\n"""\n# below\n',
    "\n[tui]\n",
]


def test_toml_keeps_every_byte_around_the_entry(tmp_path):
    path = tmp_path / "config.toml"
    for seed in SEEDS[::3]:
        chance = random.Random(seed)
        parts = ['model = "m"\n', *chance.sample(TOML_PARTS, chance.randrange(6))]
        end, mark = chance.choice(["\n", "\r\n"]), chance.choice(["", "\ufeff"])
        cut = chance.randint(1, len(parts))
        head, tail = (
            "".join(some).replace("\n", end).encode()
            for some in ([mark, *parts[:cut]], parts[cut:])
        )
        content = with_entry(path, head, FIRST, "mcp_servers") + tail
        content = with_entry(path, content, SECOND, "mcp_servers")
        assert tomllib.loads(content.decode("utf-8-sig"))["mcp_servers"]["kalender"] == SECOND
        assert (content[: len(head)], content[len(content) - len(tail) :]) == (head, tail), seed
        assert end == "\n" or content.count(b"\n") == content.count(b"\r\n"), seed
        left = with_entry(path, content, None, "mcp_servers")
        assert left in (head + tail, head + end.encode() + tail), seed


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { a = { command = "a" } } # one\n# two\n',
        '# one\nmcp_servers.a.command = "a" # two',
        '[mcp_servers]\n# one\nkalender = { command = "old" }\n# two\na = { command = "a" }\n',
        '[mcp_servers]\n# one\nkalender.command = "old"\n# two\na.command = "a"\n',
        "[mcp_servers.kalender]\n# one\ncommand = 'old'\n\n[mcp_servers.kalender.env]\nA = '0'\n"
        "\n# two\n[mcp_servers.a]\ncommand = 'a'\n",
        "[mcp_servers.kalender]\ncommand = 'old'\n# one\n[mcp_servers.a]\ncommand = 'a'\n# two\n"
        "[mcp_servers.kalender.env]\nA = '0'",
    ],
)
def test_toml_in_other_spellings(tmp_path, text):
    content = text.encode()
    for entry in (FIRST, SECOND, None):
        content = with_entry(tmp_path / "config.toml", content, entry, "mcp_servers")
        servers = tomllib.loads(content.decode())["mcp_servers"]
        assert (servers.pop("kalender", None), servers) == (entry, {"a": {"command": "a"}})
        assert re.findall(rb"# \w+", content) == [b"# one", b"# two"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "s": {\n    "kalender": {\n      "a": 1\n    }\n  }\n}\n'),
        ("// mine", '// mine\n{\n  "s": {\n    "kalender": {\n      "a": 1\n    }\n  }\n}\n'),
        ('{"s":{"b":{}}}', '{"s":{"b":{}, "kalender": {"a": 1}}}'),
        (
            '{\n\t"s": {\n\t\t"b": {} // b\n\t}\n}',
            '{\n\t"s": {\n\t\t"b": {}, // b\n\t\t"kalender": {\n\t\t\t"a": 1\n\t\t}\n\t}\n}',
        ),
        (
            '{\n "s": {\n  "b": {},\n },\n}',
            '{\n "s": {\n  "b": {},\n  "kalender": {\n   "a": 1\n  },\n },\n}',
        ),
    ],
)
def test_json_is_added_in_the_files_style_and_removed_without_a_trace(tmp_path, before, after):
    path = tmp_path / "mcp.json"
    assert with_entry(path, before.encode(), {"a": 1}, "s").decode() == after
    if '"s"' in before:
        assert with_entry(path, after.encode(), None, "s").decode() == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{\n"mcpServers": {\n"a" 1', "line 3"),
        ("a.json", b"{} {}", "not valid JSON"),
        ("a.json", b"{}\n" + b"/* open " * 50_000, "line 2 is not closed"),
        ("a.json", b"{,}", "comma"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.json", "{}".encode("utf-16"), "UTF-8"),
        ("a.json", b"[]", "no object"),
        ("a.json", b'{"mcpServers": []}', "servers by name"),
        ("a.json", b'{"mcpServers": {"kalender": null}}', "not a server's entry"),
        ("a.json", b'{"mcpServers": {"a": {}}, "mcpServers": {}}', "twice"),
        ("a.toml", b"[a]\n[a]\n", "not valid TOML"),
        ("a.toml", b"[[mcpServers]]\n", "servers by name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_not_understood_is_left_alone(tmp_path, name, content, cause):
    (folder := tmp_path / "client").mkdir()
    (path := folder / name).write_bytes(content)
    with pytest.raises(OwnerError, match=f"left alone: .*{cause}"):
        ClientFile(path, "mcpServers", "kalender").save(FIRST, private=False)
    assert {file: file.read_bytes() for file in folder.iterdir()} == {path: content}


def test_null_counts_as_no_servers(tmp_path):
    content = with_entry(tmp_path / "mcp.json", b'{"s": null /* none */, "t": null}', {"a": 1}, "s")
    assert content == b'{"s": {"kalender": {"a": 1}} /* none */, "t": null}'


def test_what_claude_code_writes_under_its_lock_is_kept(user):
    (path := user / ".claude.json").write_text("{}")
    (lock := user / ".claude.json.lock").mkdir()
    file = named("claude-code").read("kalender")
    with ThreadPoolExecutor() as pool:
        saved = pool.submit(file.save, FIRST, private=False)
        wait_until((user / ".claude.json.kalender.bak").exists)
        with pytest.raises(TimeoutError):
            saved.result(0.1)
        path.write_text('{"new": 1}')
        lock.rmdir()
    assert json.loads(path.read_text()) == {"new": 1, "mcpServers": {"kalender": FIRST}}
    assert (set(user.iterdir()), saved.result().read_text()) == (
        {path, saved.result()},
        '{"new": 1}',
    )


def test_a_lock_that_a_crash_left_is_passed_by(user, monkeypatch):
    monkeypatch.setattr(client_file, "_LOCK_SECONDS", 0.05)
    (lock := user / ".claude.json.lock").mkdir()
    named("claude-code").read("kalender").save(FIRST, private=False)
    assert (named("claude-code").read("kalender").entry, lock.exists()) == (FIRST, True)


def test_no_write_happens_to_a_file_that_is_read_only_or_whose_entry_has_changed(tmp_path):
    (path := tmp_path / "mcp.json").write_text("{}")
    file = ClientFile(path, "mcpServers", "kalender")
    path.write_text(theirs := '{"mcpServers": {"kalender": {"url": "x"}}}')
    with pytest.raises(OwnerError, match="just changed"):
        file.save(FIRST, private=False)
    path.chmod(0o444)
    with pytest.raises(OwnerError, match="read-only"):
        ClientFile(path, "mcpServers", "kalender").save(FIRST, private=False)
    assert path.read_text() == theirs


def test_a_full_disk_leaves_the_file_whole(tmp_path, monkeypatch):
    def full(handle):
        if os.fstat(handle).st_size > 2:  # The backup still fits.
            raise OSError(28, "No space left on device")

    (folder := tmp_path / "client").mkdir()
    (path := folder / "mcp.json").write_text("{}")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OwnerError, match="No space"):
        ClientFile(path, "mcpServers", "kalender").save(FIRST, private=False)
    assert [file.read_text() for file in folder.iterdir()] == ["{}"]

"""write_file and edit_file."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.script import edit, read, write


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\n"),
        (b"a\r\nb\nc\r\n", "b", "x\ny", b"a\r\nx\ny\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\rb\r", "a\nb", "b\na", b"b\ra\r"),
        (b"a\r\nb a\nb", "a\nb", "x", b"a\r\nb x"),
        (b"caf\xe9 = 1\n", "= 1", "= 2", b"caf\xe9 = 2\n"),
        ("\ufeffa\r\n".encode("utf-16-be"), "a\n", "é\n", "\ufeffé\r\n".encode("utf-16-be")),
        (b"if a:\n\tb\n\tc\n", "if a:\n    b\n", "if a:\n    if b:\n        d\n", b"if a:\n\tif b:\n\t\td\n\tc\n"),
        (b"x\n\t\tb = 1\n", "        b = 1", "        if c:\n            b = 2", b"x\n\t\tif c:\n\t\t\tb = 2\n"),
        (b"    if a:\n        b\n", "if a:\n    b", "if a:\n    c\n\nd", b"    if a:\n        c\n\n    d\n"),
        (b"a \r\n  \r\nb\r\n", "a\n\nb\n", "c\n", b"c\r\n"),
        (b"step 1\rstep 2\nend\n", "step 1", "a\nb", b"a\nb\rstep 2\nend\n"),
        ("cafe\u0301 = 1\n".encode(), "caf\u00e9 = 1", "x", b"x\n"),
        ("\u8868 = 'a\\b'\n".encode("shift_jis"), "a\\b", "a/b", "\u8868 = 'a/b'\n".encode("shift_jis")),
        (b"a.*\\1", ".*\\1", "\\g<0>", b"a\\g<0>"),
    ],
)
def test_an_edit_keeps_the_ways_of_the_file(tools, before, old, new, after):
    tools.files({"a": before})
    (tools.root / "a").chmod(0o755)

    assert tools(edit("a", old, new)).startswith("Edited a.")
    assert (tools.root / "a").read_bytes() == after
    assert (tools.root / "a").stat().st_mode & 0o777 == 0o755


noise = st.binary(max_size=40).map(lambda data: b"-" + data.replace(b"\0", b"").replace(b"@", b""))


@given(noise, noise, st.text("ab \t", max_size=9))
def test_no_byte_outside_the_match_changes(tools, head, tail, new):
    tools.files({"a": head + b"@old@" + tail})
    result = tools(edit("a", "@old@", new))

    may_be_half = not head[-1:].isascii() and "half of a character" in result
    assert (tools.root / "a").read_bytes() == head + (b"@old@" if may_be_half else new.encode()) + tail


@pytest.mark.parametrize(("encoding", "old"), [("shift_jis", "\\"), ("big5", "\\"), ("gbk", "\\"), ("iso2022_jp", "=")])
def test_the_second_byte_of_a_character_is_never_replaced(tools, encoding, old):
    text = {"big5": "\u529f", "gbk": "\u4e57"}.get(encoding, "\u8868")
    tools.files({"a": (data := f"# {text}\npath {old} x\n".encode(encoding))})
    assert data.count(old.encode()) == 2

    assert "half of a character" in tools(edit("a", old, "/", replace_all=True))
    assert (tools.root / "a").read_bytes() == data


def test_line_breaks_can_be_added_all_along_one_long_line(tools):
    tools.files({"a": "ab;" * 900_000})

    assert tools(edit("a", ";", ";\n", replace_all=True)).startswith("Edited a in 900000 places")
    assert (tools.root / "a").read_text() == "ab;\n" * 900_000


def test_code_that_only_looks_like_a_placeholder_is_written(tools):
    tools.files({"a.js": "x = 1\n" * 50})
    tools(read("a.js"))

    assert tools(write("a.js", "return {\n  ...existing,\n  ...previous }\n")).startswith("Replaced")


lines = st.text("ab \t\n", max_size=12)


@given(lines, lines, lines, st.booleans())
def test_an_edit_does_the_same_whatever_the_line_ends(tools, text, old, new, everywhere):
    tools.files({"unix": f"-\n{text}", "dos": f"-\n{text}".replace("\n", "\r\n")})
    unix, dos = (tools(edit(name, old, new, replace_all=everywhere)) for name in ("unix", "dos"))

    assert "Error" not in unix + dos
    if not (unix.startswith("error") or dos.startswith("error")):
        assert (tools.root / "unix").read_bytes().replace(b"\n", b"\r\n") == (tools.root / "dos").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("def total(items):\n    return sum(itmes)", "x", "line 3:\ndef total(items):\n    return sum(items)"),
        ("return summ(items)", "x", "line 4:\n    return sum(items)"),
        ("same", "x", "2 times, at lines 1, 6"),
        ("aa", "x", "2 times"),
        ("same", "same", "are the same"),
        ("", "x", "old_text is empty"),
        ("def total(items):\nreturn sum(items)", "x", "not in the file"),
        ("def total(items):\n    return sum(items)", "# ... existing code ...", "placeholder"),
    ],
)
def test_a_missed_edit_changes_nothing_and_says_what_is_there(tools, old, new, told):
    text = "same\n\ndef total(items):\n    return sum(items)\naaa\nsame\n"
    tools.files({"a": text})
    result = tools(edit("a", old, new))

    assert result.startswith("error")
    assert told in result
    assert (tools.root / "a").read_text() == text


def test_an_edit_shows_its_changed_lines(tools):
    tools.files({"a": "x\nkept\nx\n"})

    assert (
        tools(edit("a", "x", "y", replace_all=True)) == "Edited a in 2 places.\n@@ -1,3 +1,3 @@\n-x\n+y\n kept\n-x\n+y"
    )


def test_a_file_in_another_encoding_is_not_garbled(tools):
    tools.files({"a": b"caf\xe9 = 1\n"})
    tools(read("a"))

    for attempt in (edit("a", "1", "'é'"), edit("a", "caf\ufffd", "x"), write("a", "caf\ufffd = 2\n")):
        assert "not UTF-8" in tools(attempt)
    assert (tools.root / "a").read_bytes() == b"caf\xe9 = 1\n"


@pytest.mark.parametrize(
    "start",
    [
        "# coding: latin-1",
        "#!/usr/bin/env python\r\n# -*- coding: cp1252 -*-",
        "#!/usr/bin/env python\r# coding=latin1",
        "# encoding: Windows-31J",
        "# vim: set fileencoding=koi8-r :",
        ";;; a.el -*- coding: iso-latin-1-unix -*-",
        "/* -*- coding: euc-jp -*- */",
        "<?xml version='1.0'\n  encoding = 'ISO-8859-1'?>",
        '<!DOCTYPE html>\n<html>\n<head>\n<META CHARSET="Shift_JIS">',
        '<meta http-equiv="Content-Type" content="text/html; charset=windows-1252">',
        "{% load static %}\n<meta charset=gbk>",
        '@charset "iso-8859-15";',
    ],
)
def test_utf8_is_not_added_to_a_file_that_declares_another_encoding(tools, start):
    tools.files({"a": f"{start}\nOLD\n"})
    tools(read("a"))

    for attempt in (edit("a", "OLD", "é"), write("a", f"{start}\né\n"), write("new", f"{start}\né\n")):
        assert "declares the encoding" in tools(attempt)
    assert tools.workspace.journal.changes == []
    assert tools(edit("a", "OLD", "\\xe9")).startswith("Edited")


@pytest.mark.parametrize(
    "start",
    [
        "# -*- coding: utf-8-unix -*-",
        "\n\n# coding: latin-1",
        "# Encoding: notes",
        "# Coding: machine learning",
        "encoding: latin1",
        "page = '<meta charset=latin1>'",
        '<meta charset="utf-8"><code><meta charset="latin1"></code>',
        '\ufeff<?xml version="1.0" encoding="utf-16"?>',
        "# coding: latin-1\n# It is UTF-8 all the same: é",
    ],
)
def test_what_declares_no_other_encoding_takes_utf8(tools, start):
    tools.files({"a": f"{start}\nOLD\n"})
    tools(edit("a", "OLD", "é"))

    assert (tools.root / "a").read_bytes() == f"{start}\né\n".encode()


def test_an_edit_can_change_the_declaration_to_utf8(tools):
    tools.files({"a.py": "# coding: latin-1\n"})

    assert tools(edit("a.py", "latin-1", "utf-8\nname = 'é'")).startswith("Edited")


def test_a_syntax_error_is_written_and_reported(tools):
    assert "syntax error at line 2" in tools(write("new/dir/a.py", "x = 1\ndef f(:\n"))
    assert "syntax" not in tools(edit("new/dir/a.py", "(:", "(): pass"))
    assert "syntax error at line 1" in tools(edit("new/dir/a.py", "x = 1", "x ="))


def test_only_a_file_seen_whole_as_it_is_now_is_replaced(tools):
    tools.files({"small": "one\ntwo\n", "large": "line\n" * 20_000})
    assert tools(write("small", "x")).endswith("replace it.\n\none\ntwo\n")
    assert tools(write("small", "x")).startswith("Replaced")

    tools.files({"small": "the user's"})
    assert tools(edit("small", "user's", "user's own")).startswith("Edited")
    assert tools(write("small", "y")).startswith("error: Not written")

    tools(read("large"))
    tools(read("large", start_line=19_900))
    assert tools(write("large", "x")).startswith("error: Not written")
    assert (tools.root / "large").read_text() == "line\n" * 20_000


@pytest.mark.parametrize(
    "comment",
    [
        "# ... rest of the code unchanged",
        "  // ... existing code ...",
        "# Rest of file",
        "{/* ... rest unchanged ... */}",
        "; rest of the code",
        "(* ... unchanged ... *)",
        "% ... existing code ...",
        "{# ... unchanged #}",
        "REM ... unchanged",
        "pass  # ... unchanged",
    ],
)
def test_a_placeholder_for_the_rest_is_refused(tools, comment):
    tools.files({"a": "x = 1\n" * 50})
    tools(read("a"))

    assert "placeholder" in tools(write("a", f"x = 2\n{comment}\n"))


def test_a_write_keeps_the_link_mode_mark_and_line_ends(tools):
    tools.files({"real": b"\xef\xbb\xbfa\r\n"})
    (tools.root / "real").chmod(0o750)
    (tools.root / "link").symlink_to("real")
    tools(read("link"))
    tools(write("link", "b\nc\n"))

    assert (tools.root / "link").is_symlink()
    assert (tools.root / "real").stat().st_mode & 0o777 == 0o750
    assert (tools.root / "real").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


def test_a_write_does_not_pass_through_a_hard_link_to_the_outside(tools, base):
    (base / "outside").write_text("a")
    os.link(base / "outside", tools.root / "a")

    assert tools(edit("a", "a", "b")).startswith("Edited")
    assert (base / "outside").read_text() == "a"


@pytest.mark.parametrize(
    "path",
    [
        ".git/config",
        "sub/.GIT/x",
        "node_modules/a.js",
        "file/x",
        "dir",
        "new/",
        "locked",
        "~/.config/x",
        "$TMPDIR/x",
        "__pycache__/a.pyc",
    ],
)
def test_what_may_not_or_cannot_be_written_is_refused(tools, path):
    tools.files({"file": "", "dir/a": "", "locked": ""})
    (tools.root / "locked").chmod(0o444)

    assert tools(write(path, "x")).startswith("error")
    assert tools.workspace.journal.changes == []


def notebook(*sources):
    picture = {"output_type": "display_data", "data": {"image/png": "QUJD" * 45_000, "text/plain": ["<Figure>"]}}
    printed = {"output_type": "stream", "text": ["it printed\n"]}
    cells = [{"cell_type": "code", "outputs": [printed, picture], "source": s.splitlines(True)} for s in sources]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1, ensure_ascii=False) + "\n"


def test_a_notebook_is_read_and_edited_as_cells(tools):
    tools.files({"a.ipynb": notebook('x = "é"\nprint(x)', "plot(x)")})

    shown = tools(read("a.ipynb"))
    assert shown.startswith('# %% cell 1: code\nx = "é"\nprint(x)\n# %% its output\nit printed\n[image/png]\n')
    assert "2 cells" in tools(edit("a.ipynb", "(x)", "(y)"))
    assert "not a notebook" in tools(write("a.ipynb", shown))
    assert '+y = "\\n"' in tools(edit("a.ipynb", '"é"\nprint', '"é"\ny = "\\n"\nprint'))
    assert (tools.root / "a.ipynb").read_text() == notebook('x = "é"\ny = "\\n"\nprint(x)', "plot(x)")


def test_broken_json_is_reported_unless_it_was_not_json_before(tools):
    tools.files({"a.json": '{"a": 1}', "b.json": '// comment\n{"a": 1}', "c.toml": "a = 1"})

    assert ["no longer valid" in tools(edit(name, "1", "one")) for name in ("a.json", "b.json", "c.toml")] == [1, 0, 1]


def test_lines_that_are_nested_in_another_way_are_no_match(tools):
    tools.files({"a.py": "if a:\n    b()\nc()\n"})

    result = tools(edit("a.py", "b()\n    c()", "b()\n    d()"))

    assert "old_text is not in the file" in result


@pytest.mark.parametrize(
    ("in_file", "quoted", "told"),
    [
        ("a\u00a0b", "a b", "line 2. Only it has U+00A0 NO-BREAK SPACE"),
        ("a b", "a\u202fb", "line 2. Only old_text has U+202F NARROW NO-BREAK SPACE"),
        ("it\u2019s here", f"{'filler ' * 9}it's here", "line 2. Only it has U+2019 RIGHT SINGLE QUOTATION MARK"),
    ],
)
def test_a_miss_names_the_character_that_looks_the_same(tools, in_file, quoted, told):
    tools.files({"a.txt": f"first\n{'filler ' * 9}{in_file}\n"})

    assert told in tools(edit("a.txt", quoted, "new"))


def test_an_edit_in_the_middle_of_a_long_line_is_shown(tools):
    tools.files({"a.txt": f"{'x' * 3000} heron {'y' * 3000}\n"})

    _, _, removed, added = tools(edit("a.txt", "heron", "egret")).split("\n")

    assert "x heron y" in removed
    assert "x egret y" in added


def test_a_protected_folder_may_have_brackets_in_its_name(tools):
    tools.files({"app/[locale]/page.tsx": "a"})
    tools.new_run(protected=["app/[locale]/*.tsx"])

    assert "is protected" in tools(edit("app/[locale]/page.tsx", "a", "b"))


def test_an_edit_that_is_made_twice_is_recognised(tools):
    tools.files({"a.py": "x = e + 2\n"})

    assert "already" not in tools(edit("a.py", "e + 3", "x"))
    tools(edit("a.py", "e + 2", "e + 1"))
    assert "may have made this edit already" in tools(edit("a.py", "e + 2", "e + 1"))

"""get_files_info, get_file_content and search_files."""

import os
import re
import tracemalloc

import pytest

from tests.support.script import call, edit, read, write

TEXT = "café = 1\n\tsecond\n"
SAVED_AS = {
    "plain": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16-le": f"\ufeff{TEXT}".replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": f"\ufeff{TEXT}".encode("utf-16-be"),
}


def search(pattern, **args):
    return call("search_files", pattern=pattern, **args)


def test_a_listing_is_sorted_with_sizes_and_kinds(tools):
    tools.files({"b.txt": "abc", "a/x": ""})
    (tools.root / "c").symlink_to("/nowhere")
    os.mkfifo(tools.root / "d")

    assert tools(call("get_files_info")) == "a/ (directory)\nb.txt (3 bytes)\nc -> /nowhere\nd (special file)"


def test_a_long_listing_says_what_it_left_out(tools):
    tools.files({f"file{number:04}": "" for number in range(1000)})
    *shown, note = tools(call("get_files_info")).splitlines()

    assert note.startswith(f"[{1000 - len(shown)} more entries")
    assert len("\n".join(shown)) <= 10_000


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_and_searches_the_same_however_it_was_saved(tools, form):
    tools.files({"naïve name's [1].txt": SAVED_AS[form]})

    assert tools(read("naïve name's [1].txt")) == TEXT
    assert tools(search(r"^caf\w = 1$|nd$")) == "naïve name's [1].txt:1: café = 1\nnaïve name's [1].txt:2: \tsecond"


def test_another_encoding_is_named_as_the_cause(tools):
    tools.files({"a": TEXT.encode("latin-1")})

    assert tools(read("a")).startswith("caf\ufffd = 1")
    assert "iconv -f ENCODING" in tools(read("a"))


def test_pages_add_up_to_the_file_and_count_as_having_read_it(tools):
    text = "".join(f"line {number}\n" for number in range(1, 12_001))
    tools.files({"a": text})
    pages, start = [], 1
    while start:
        page, _, note = tools(read("a", start_line=start)).partition("\n[")
        pages.append(page)
        start = note and int(re.search(r"start_line=(\d+)", note)[1])

    assert "".join(pages) == text
    assert 39_000 < max(map(len, pages)) <= 40_000
    assert tools(write("a", "short")).startswith("Replaced")


def test_a_range_of_lines(tools):
    tools.files({"a": "1\n2\n3\n4", "empty": ""})

    assert tools(read("a", start_line=2, end_line=3)).startswith("2\n3\n\n[Lines 2-3 ")
    assert tools(read("a", start_line=4, end_line=99)) == "4"
    assert tools(read("a", start_line=5)) == "error: The file has only 4 lines."
    assert tools(read("a", start_line=3, end_line=2)).startswith("error: end_line")
    assert tools(read("empty")) == "[The file is empty.]"


def test_a_mistaken_path_gets_what_the_next_call_needs(tools):
    tools.files({"pkg/render.py": "", "pkg/other.py": ""})

    for wrong in ("render.py", "pkg/rendr.py", "pkg\\render.py", "Render.py", "/home/user/project/render.py"):
        assert "Did you mean: pkg/render.py" in tools(read(wrong))
    assert "List it with get_files_info" in tools(read("pkg"))
    assert "Read it with get_file_content" in tools(call("get_files_info", directory="pkg/other.py"))
    assert "relative to the workspace" in tools(read("/home/user/project/render.py"))


def test_a_pipe_a_binary_file_and_a_huge_endless_line_get_useful_results_in_little_memory(tools):
    os.mkfifo(tools.root / "pipe")
    tools.files({"binary": b"\x89PNG\0needle", "huge": "x" * 30_000_000 + "needle\nnext\n", "gigabyte": "a\n" * 30_000})
    os.truncate(tools.root / "gigabyte", 1 << 30)
    tracemalloc.start()

    for attempt in (read("pipe"), edit("pipe", "a", "b"), write("pipe", "a")):
        assert "not a regular file" in tools(attempt)
    assert "binary" in tools(read("binary"))
    assert "Line 1 is cut at 40,000" in tools(read("huge"))
    assert tools(read("huge", start_line=2)) == "next\n"
    assert "start_line=20001" in tools(read("gigabyte"))
    assert "with a command" in tools(edit("gigabyte", "a", "b"))
    assert tools(search("needle|next", glob="{huge,pipe,binary}")) == f"huge:1: …{'x' * 194}needle\nhuge:2: next"

    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_search_honours_gitignore_and_follows_no_link(tools, base):
    (base / "outside").write_text("hit")
    names = [
        "a.py",
        "src/b.py",
        "src/c.txt",
        ".github/d",
        "out.log",
        "src/e.log",
        "node_modules/f",
        "env/lib/g",
        ".git/h",
    ]
    tools.files(dict.fromkeys(names, "hit") | {".gitignore": "*.log", "env/pyvenv.cfg": "", "env/bin/python": ""})
    (tools.root / "link").symlink_to(base / "outside")
    (tools.root / "up").symlink_to(base)

    def found(**args):
        return [line.split(":")[0] for line in tools(search("hit", **args)).splitlines()]

    assert found() == [".github/d", "a.py", "src/b.py", "src/c.txt"]
    assert found(directory="src") == ["src/b.py", "src/c.txt"]
    assert found(glob="*.py") == ["a.py", "src/b.py"]
    assert found(directory="out.log") == ["out.log"]
    assert found(directory="node_modules") == ["node_modules/f"]
    assert tools(search("hit", directory=".git")).startswith("No hits")


@pytest.mark.parametrize("rules", [b"\xef\xbb\xbf*.log\r\n", b"[z-a\n{\n*.log", b"# caf\xe9\n*.log\n"])
def test_an_odd_gitignore_or_name_does_not_stop_a_search(tools, rules):
    tools.files(dict.fromkeys(["a", "a.log", "caf\udce9", "d\udce9/x", "z"], "hit") | {".gitignore": rules})

    assert ascii(re.findall(r"^(.*):1: hit", tools(search("hit")), re.M)) == ascii(["a", "caf\udce9", "d\udce9/x", "z"])


def test_a_hundred_thousand_hits_give_the_first_and_a_count(tools):
    tools.files({"a": "a hit, a hit, and a line long enough to fill several blocks\n" * 100_000 + "last\n"})
    result = tools(search("hit"))

    assert result.startswith("a:1: a hit")
    assert "of 100,000 hits" in result
    assert len(result) < 10_500
    assert tools(search("^last")) == "a:100001: last"
    assert tools(search("^$")).startswith("No hits")


def test_a_pathological_or_wrong_pattern_gets_a_result(tools, monkeypatch):
    monkeypatch.setattr("functions.search_files.SEARCH_SECONDS", 0.2)
    tools.files({"a": "a" * 80 + "!"})

    assert "Simplify the pattern" in tools(search("(a|aa)+$"))
    assert "too large" in tools(search("((a{999}){999}){999}"))
    assert "not a regular expression" in tools(search("def f("))


def test_a_long_file_comes_with_its_outline(tools):
    tools.files({"a.py": "".join(f"def step_{n}(x):\n" + "    x += 1\n" * 49 for n in range(100))})

    assert "\n4951: def step_99(x)" in tools(read("a.py"))
    assert "step_99" not in tools(read("a.py", end_line=9))


def test_a_few_hits_come_with_their_definitions_and_many_do_not(tools):
    tools.files(
        {"a.go": "package a\n\nfunc One() {\n\tfirst()\n\tneedle()\n}\n\nfunc Two() {\n" + "\tother()\n" * 20 + "}\n"}
    )

    assert tools(search("needle")).endswith("[from line 3]\nfunc One() {\n\tfirst()\n\tneedle()\n}\n\n</file>")
    assert "<file" not in tools(search("other"))


def test_a_search_can_give_the_files_alone(tools):
    tools.files({f"part{number}.py": "use(heron)\n" * 500 for number in range(3)} | {"other.py": "", ".env": "heron"})

    assert tools(call("search_files", pattern="heron", files_only=True)) == "part0.py\npart1.py\npart2.py"


@pytest.mark.parametrize(("directory", "glob"), [(".", "app/[locale]/(shop)/**"), ("app", "[locale]/*/*.[jt]sx")])
def test_the_part_of_a_glob_that_exists_is_taken_as_it_is(tools, directory, glob):
    tools.files({"app/[locale]/(shop)/page.tsx": "heron", "app/l/(shop)/page.tsx": "heron"})

    found = tools(call("search_files", pattern="heron", directory=directory, glob=glob, files_only=True))

    assert found == "app/[locale]/(shop)/page.tsx"


@pytest.mark.parametrize("on_disk", ["caf\u00e9/9.41\u202fAM.txt", "cafe\u0301/9.41\u00a0AM.txt"])
def test_a_name_is_found_as_it_looks(tools, on_disk):
    tools.files({on_disk: "heron"})

    assert tools(read("caf\u00e9/9.41 AM.txt")) == "heron"

"""Diffs and merges."""

import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from corral.text.compare import merge
from corral.text.diff import count_lines, hunks
from tests.support.program import git

texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d", b"+\n", b"one\n", b"two\n"]), max_size=30)
texts = texts.map(b"".join)


@given(texts, texts, texts, texts)
def test_git_applies_any_hunks(base, head, before, after, tail):
    (base / "f").write_bytes(head + before + tail)
    if patch := b"".join(hunks(head + before + tail, head + after + tail)):
        git(base, "apply", stdin=b"--- a/f\n+++ b/f\n" + patch)

    assert (base / "f").read_bytes() == head + after + tail


@given(texts, texts)
def test_merging_with_an_unchanged_or_equal_side_gives_the_other(base_text, changed):
    assert merge(base_text, base_text, changed) == merge(base_text, changed, changed) == changed


def test_edits_merge_unless_they_touch():
    assert merge(b"a\nb\n", b"a\nb\nc\n", b"A\nb\n") == b"A\nb\nc\n"
    assert merge(b"a\nb\n", b"a\nb\nc\n", b"a\nB\n") is None
    assert merge(b"a\nb\n", b"a\nx\n", b"a\ny\n") is None
    assert merge(b"a\n", b"a\nx\n", b"a\ny\n") is None


def test_both_ends_of_a_long_repetitive_file():
    rows = b"".join(b"%d,same\n" % (number % 7) for number in range(200_000))

    assert count_lines(b"first\n" + rows + b"last\n", b"FIRST\n" + rows + b"LAST\n") == (2, 2)


def test_texts_too_different_to_compare_are_one_change():
    before, after = (b"".join(b"%d\n" % (n * n % modulus) for n in range(50_000)) for modulus in (101, 103))

    assert sum(piece.startswith(b"@@") for piece in hunks(before, after)) == 1


def test_millions_of_lines_take_little_more_memory_than_their_bytes():
    after = b"line\n" * 3_000_000
    tracemalloc.start()
    counts = count_lines(b"old\n", after)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert counts == (3_000_000, 1)
    assert peak < 2_000_000


def test_binary_files_are_not_merged():
    assert merge(b"a\n\0\nb\n", b"A\n\0\nb\n", b"a\n\0\nB\n") is None

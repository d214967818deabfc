"""A private key is masked line by line, however the output is cut."""

import base64
import json
import random
import re
import textwrap

import pytest

from corral.files.secrets import Secrets
from corral.secrets.mask import LABEL, Mask
from tests.support.program import make_files
from tests.support.script import call, edit, read, say, shell, together


def body(size, width=64):
    return textwrap.wrap(base64.b64encode(random.Random(size).randbytes(size)).decode(), width)


def armoured(lines, kind="PRIVATE KEY"):
    return "\n".join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----\n"])


def in_yaml(key):
    return "name: deploy\nkey: |\n" + textwrap.indent(key, "  ") + "port: 22\n"


def shown_of(lines, text):
    """The pieces of a key that a text gives away."""
    pieces = (line[start : start + 8] for line in lines for start in range(max(len(line) - 7, 1)))
    return [piece for piece in pieces if piece in text]


LINES = body(1217)
KEY = armoured(LINES)
PREFIXES = ["", "    ", "+", "-", "# ", "config/deploy/production.yml:12:  ", "2025-01-01T00:00:00Z level=info web | "]


def mask_in(root, files):
    mask = Mask()
    Secrets(make_files(root, files), mask)
    return mask


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("lines", [LINES, body(1203), body(1201), body(48), body(387, width=70)])
def test_each_line_is_masked_alone_and_keeps_its_prefix(base, prefix, lines):
    mask = mask_in(base, {"deploy.yml": in_yaml(armoured(lines))})

    for line in lines:
        assert LABEL.sub("", mask(prefix + line)).rstrip("+") == prefix.rstrip("+")


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("cut", [slice(None), slice(9), slice(-9, None)])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_key_that_is_in_no_file_is_masked_by_its_header_or_its_footer(prefix, cut, line_end):
    text = "".join(prefix + line + line_end for line in KEY.splitlines()[cut])

    assert shown_of(LINES, Mask()(text)) == []


@pytest.mark.parametrize(
    "holder",
    [
        json.dumps({"private_key": KEY}),
        json.dumps(KEY).replace("/", "\\/"),
        json.dumps(json.dumps(KEY.replace("\n", "\r\n"))),
        "".join(f'  "{line}\\n" +\n' for line in KEY.splitlines()),
        "".join(f'  "{line}",\n' for line in KEY.splitlines()),
        KEY.replace("\n", " "),
        KEY.replace("\n", ""),
        KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123\n\n", 1),
    ],
)
def test_a_key_is_masked_however_a_file_holds_it(base, holder):
    mask = mask_in(base, {"settings": holder})

    assert shown_of(LINES, Mask()(holder)) == []
    assert shown_of(LINES[6:15], mask(holder[300:1400])) == []


def test_what_is_beside_a_key_is_left_alone(base):
    certificate = armoured(body(900), "CERTIFICATE")
    mask = mask_in(base, {"deploy.yml": in_yaml(KEY), "site.crt": certificate})
    after_a_cut = "\nREADME.md\nname=value\ntest_that_the_private_key_is_loaded\n"

    assert mask(certificate + KEY + certificate).count(certificate) == 2
    assert mask(certificate[200:]) == certificate[200:]
    assert mask(KEY[:300] + after_a_cut).endswith(after_a_cut)


def test_no_file_is_read_until_a_text_may_show_a_key_and_then_only_once():
    searches = []
    mask = Mask()
    mask.private_keys.searches.append(lambda: searches.append("made") or iter([]))

    mask(f"import OneToOneField\nexcept RemovedInDjango60Warning\ncommit {'3fa9c1d0' * 8}\nSELECTEDCOLUMNS\n")
    mask(f'digest = "{LINES[3][:60]}"')
    assert searches == []

    mask(LINES[3])
    mask(LINES[4])
    assert searches == ["made"]


@pytest.mark.parametrize(
    "step",
    [
        shell("tail -n 12 deploy.yml"),
        shell("tail -n 3 deploy.yml"),
        shell("head -n 9 deploy.yml | tail -n 3"),
        shell("sed -n 29p deploy.yml"),
        shell("grep -Hn -v -e ----- deploy.yml"),
        shell("cut -c 10-40 deploy.yml"),
        shell("sort deploy.yml"),
        shell("diff /dev/null deploy.yml | sed -n 8,12p"),
        read("deploy.yml", start_line=8, end_line=12),
        call("search_files", pattern="^  "),
    ],
    ids=lambda step: str(step.calls[0][1]),
)
def test_no_cut_of_a_file_shows_its_key(corral, step):
    corral.files({"deploy.yml": in_yaml(KEY)})

    (result,) = corral.results(step)

    assert shown_of(LINES, result) == []
    assert "[secret:" in result


def test_a_key_in_an_ignored_file_is_masked_in_a_log_and_in_the_briefing(corral):
    corral.files({".gitignore": "local/", "local/deploy.yml": in_yaml(KEY), "app.log": "\n".join(LINES[5:9])})

    corral.play(say(), prompt="explain app.log")

    briefing = corral.service.requests[0].texts[0]
    assert shown_of(LINES, briefing) == []
    assert "[secret:" in briefing


def test_a_file_with_a_key_can_be_edited_around_a_line_that_a_command_showed(corral):
    root = corral.files({"deploy.yml": in_yaml(KEY)})

    def change_the_port(request):
        shown = request.results[0]["output"].split("\n", 1)[1]
        return together(edit("deploy.yml", shown, shown.replace("port: 22", "port: 2222")))

    corral.results(shell("tail -n 4 deploy.yml"), change_the_port)

    assert (root / "deploy.yml").read_text() == in_yaml(KEY).replace("port: 22", "port: 2222")


@pytest.mark.parametrize("earlier", [[], [read("deploy.yml")]], ids=["before the key is known", "after"])
def test_a_search_whose_only_hit_is_the_short_last_line_of_a_copy_does_not_show_it(corral, earlier):
    lines = body(1203)
    corral.files({"deploy.yml": in_yaml(armoured(lines)), "copy.txt": "\n".join(lines) + " ;\n"})

    result = corral.results(together(*earlier, call("search_files", pattern=" ;$")))[-1]

    assert LABEL.sub("*", result).startswith("copy.txt:26: * ;")


def test_a_search_cannot_probe_a_copy_from_the_line_before(corral):
    lines = body(1203)
    corral.files({"deploy.yml": in_yaml(armoured(lines)), "copy.txt": "\n".join(["# start", *lines])})
    probe = call("search_files", pattern=rf"start(?=\n{re.escape(lines[0][:9])})")

    assert corral.results(probe)[0].startswith("No hits.")

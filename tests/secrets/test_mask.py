"""Secrets are known by their content, ordinary text is left alone, and no mask reaches a file."""

import json
import re

import pytest

from corral.secrets.credentials import credentials_in
from corral.secrets.mask import LABEL, Mask
from corral.secrets.stand_ins import stand_in
from tests.support.program import KEY, git, picture
from tests.support.script import call, edit, read, say, shell, together, write

RANDOM = "Zq3xT8vLm2Rk9WbN5cYh7JdP4fGs6AeU1oXi"
TOKEN = f"ghp_{RANDOM}"
KEY_LINES = [RANDOM + RANDOM[::-1][:28], RANDOM[::-1] + RANDOM[:28], "Zq3xT8v="]
PRIVATE_KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])
SETTINGS = """\
NODE_ENV=development
export DB_PASSWORD="tr0ub4dor&3" # quoted
CACHE_PASS=sunshine
POSTGRES_PASSWORD=postgres
KEY_FILE=/etc/ssl/site.key
apiVersion: v1
"""


@pytest.fixture
def mask():
    (mask := Mask()).learn(credentials_in(SETTINGS))
    return mask


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *((f"t = '{token}'", token) for token in (TOKEN, f"sk-proj-{RANDOM}", f"AKIA{RANDOM.upper()[:16]}")),
        (f"stripe(sk_live_{RANDOM})", RANDOM),
        ("redis://:s3cr3t-x@cache:6379", "s3cr3t-x"),
        ("https://me:p@ss1word@example.com/x.git", "ss1word"),
        ("- PASSWORD=tr0ub4dor&3", "tr0ub4dor"),
        ("REDIS_PASSWORD: sunshine", "sunshine"),
        *((text, line[1:]) for text in (PRIVATE_KEY, json.dumps(PRIVATE_KEY)) for line in KEY_LINES),
    ],
)
def test_what_is_masked_and_comes_back(mask, text, secret):
    assert secret not in mask(text)
    assert mask(text).count("\n") == text.count("\n")
    assert mask(mask(text)) == mask(text)
    assert mask.reveal(mask(text), text) == text


@pytest.mark.parametrize(
    "text",
    [
        '"start": "NODE_ENV=development node ."',
        "apiVersion: v1\nimage: postgres\n# a ray of sunshine in /etc/ssl/site.key",
        "postgres://user:password@host/db, https://${USER}:${PASS}@x, f'https://{u}:{p}@x', ssh://git@github.com/a",
        "task-" + "a1" * 20 + " risk_live_" + "AKIAIOSFODNN7EXAMPLE ghp_" + "x" * 36,
        "HEADER = '-----BEGIN PRIVATE KEY-----'\ndef load_the_private_key_from_a_file(): pass",
    ],
)
def test_ordinary_text_is_left_alone(mask, text):
    assert mask(text) == text


def test_nothing_that_the_model_gets_or_the_transcript_keeps_has_them(corral):
    line = "x" * 190 + f" {TOKEN} " + "y" * 70 + f" {TOKEN} old"
    corral.files({".env": SETTINGS, "compose.yml": "password: tr0ub4dor&3\n", "a.py": f"{line}\n'''{PRIVATE_KEY}'''\n"})
    steps = [read("a.py", start_line=3), call("search_files", pattern="xx|Zq3"), edit("a.py", "old", "new")]

    corral.play(together(*steps, edit("a.py", "Zq3xT", "a"), shell("cat *")), say(), prompt=f"see {TOKEN}")

    kept = json.dumps([request.body for request in corral.service.requests])
    kept += next(corral.state.rglob("record.jsonl")).read_text()
    assert not re.findall(f".{{0,80}}(?:tr0ub|ghp_|{RANDOM[5:12]}|{RANDOM[::-1][:8]})", kept)
    assert "[secret:" in kept


def test_a_file_that_is_read_and_written_back_keeps_its_secrets_and_its_patch_applies(corral):
    corral.env["CORRAL_API_KEY"] = "lm-studio"
    root = corral.files({"a.py": (text := f"key = 'lm-studio'\ntoken = '{TOKEN}'\nx = 1\n")})
    before = picture(root)

    def rewrite(request):
        shown = request.results[0]["output"]
        assert "lm-studio" not in shown
        return together(write("a.py", shown.replace("x = 1", "x = 2")), edit("a.py", shown[:30], f"# a\n{shown[:30]}"))

    corral.results(read("a.py"), rewrite)

    assert "[secret" not in (root / "a.py").read_text()
    assert "x = 2" in (root / "a.py").read_text()
    assert text.replace("x = 1", "x = 2") in (root / "a.py").read_text()
    git(root, "apply", "-R", stdin=corral("--diff").out.encode())
    assert picture(root) == before


def test_a_mask_goes_into_no_other_file_and_no_command(tools):
    tools.files({"a": KEY, "b": "b"})
    label = tools(read("a"))
    assert LABEL.fullmatch(label)

    for attempt in (write("new", label), edit("b", "b", label), shell(f"echo {label} > new")):
        assert "is a mask" in tools(attempt)
    assert "inside [secret:" in tools(edit("a", "test-key", ""))
    assert tools.workspace.journal.changes == []


def test_a_secret_that_the_user_gave_can_be_written(corral):
    corral.play(lambda r: write("a", r.texts[0].split()[-1]), say(), prompt=f"write down {TOKEN}")

    assert (corral.workspace / "a").read_text() == TOKEN
    assert TOKEN not in corral.service.requests[0].texts[0]


@pytest.mark.parametrize("line", ["DBPASS={}", "PGPASS={}", "CONNECTION_STRING=Server=db;Uid=sa;Pwd={};"])
def test_a_password_is_known_by_a_short_name_too(line):
    assert "Pq81kkd0aaP5" in credentials_in(line.format("Pq81kkd0aaP5"))


def test_a_stand_in_keeps_the_numbers_that_are_only_about_credentials():
    text = "ACCESS_TOKEN_EXPIRE_MINUTES=30\nBCRYPT_SALT_ROUNDS=12\nSESSION_COOKIE_AGE=1209600\n"

    assert stand_in(".env", text) == text

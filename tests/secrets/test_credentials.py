"""A credential from a secret file is masked whatever its characters, and a plain word is left alone."""

import json
import subprocess
import time
from urllib.parse import quote

import pytest
from dotenv import dotenv_values

from benchmarks.masking import leaked_passwords
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import LABEL, Mask
from corral.secrets.stand_ins import stand_in
from tests.support.script import call, read, shell, together

PASSWORD = "k9$xw{2r%sq(7v"


def mask_for(settings):
    mask = Mask()
    mask.learn(credentials_in(settings))
    return mask


def test_no_generated_password_leaks():
    assert list(leaked_passwords(count=40, seed=7)) == []


@pytest.mark.parametrize(
    "written",
    [
        "'k9$xw{2r%sq...7v'",
        '"k9x #w2 r7v" # a comment',
        "k9x#w2r7v",
        r'"k9x\"w2\\r7v\q"',
        r'"k9x\$w2r7v\`z"',
        r'"k9x\tw2r7v"',
        r"'k9x\\w2r7v'",
        r"'k9x'\''w2r7v'",
        r"""'k9x'"'"'w2r7v'""",
        r"k9x\ w2\&r7v",
        '"k9x4u$unset-w2r7v"',
        "{k9xw2r7v}z",
        "[k9xw2r7v",
        "/k9X/w2r7v",
        "'<k9xw2r7v>'",
    ],
)
def test_a_value_is_masked_as_a_shell_and_as_python_dotenv_read_it(base, written):
    (base / ".env").write_text(f"export DB_PASSWORD={written}\n")
    mask = mask_for((base / ".env").read_text())
    by_shell = subprocess.check_output(["sh", "-c", '. ./.env; printf %s "$DB_PASSWORD"'], text=True)
    by_dotenv = dotenv_values(base / ".env").get("DB_PASSWORD", by_shell)

    assert LABEL.fullmatch(mask(by_shell))
    assert LABEL.fullmatch(mask(by_dotenv))


@pytest.mark.parametrize("logged", [repr, json.dumps, lambda text: quote(text, safe="")])
def test_a_value_is_masked_as_a_program_escapes_it(logged):
    password = "k9x\\w2\"r7é'v"

    assert LABEL.fullmatch(mask_for(f"PASSWORD={password}")(logged(password)).strip("'\""))


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        (f"DATABASE_URL=postgres://app:{PASSWORD}@db/app", PASSWORD),
        ("DATABASE_URL=postgres://app:k9x/w2+r7v=@db/app", "k9x/w2+r7v="),
        ("DATABASE_URL=postgres://app:k9x%40w2r7v@db/app", "k9x@w2r7v"),
        (f"DB=Server=db;Password={PASSWORD};Port=1", PASSWORD),
        ('AUTH_HEADER="Bearer k9xw2r7v"', "k9xw2r7v"),
        (f"# OLD_PASSWORD={PASSWORD}", PASSWORD),
        (f"DJANGO_SK={PASSWORD * 2}", PASSWORD * 2),
        (f'A_PASSWORD="k9x\nB_PASSWORD={PASSWORD}\nC="c"', PASSWORD),
        (f"machine example.com login me password {PASSWORD}", PASSWORD),
        ("BASIC_AUTH=admin:sunshine", "admin:sunshine"),
        ("DB_PASSWORD=hunter2", "hunter2"),
        ("DB_PASSWORD_PROD=blue_whale", "blue_whale"),
        ("JWT_KEY=correct-horse-battery-staple", "correct-horse-battery-staple"),
    ],
)
def test_a_credential_is_found_wherever_the_file_has_it(setting, secret):
    assert LABEL.fullmatch(mask_for(setting)(secret))


@pytest.mark.parametrize(
    "setting",
    [
        "PRIMARY_KEY=user_id",
        'PRIMARY_KEY="user_id" # of the table',
        "AUTH_METHOD=oauth2",
        "AUTH=oauth2",
        "SORT_KEY=createdAt",
        "AUTH_USER_MODEL=accounts.User",
        "AUTH_CALLBACK=http://localhost:3000/auth/callback",
        "SESSION_COOKIE_SAMESITE=Strict",
        "PASSWORD_HASHER=pbkdf2_sha256",
        "BUCKET=app-s3-uploads-2024-v2",
        "DB_PASSWORD=${POSTGRES_PASSWORD}",
        "DB_PASSWORD=$POSTGRES_PASSWORD",
        "DB_PASSWORD=/run/secrets/db",
        "DB_PASSWORD= # fill this in",
        "API_KEY=<your key>",
    ],
)
def test_a_plain_setting_is_left_alone_even_under_its_own_name(setting):
    assert mask_for(setting)(setting) == setting


@pytest.mark.parametrize("written", ["{k9xw2,r7v=z", "'a'k9xw2{r7v=z'"])
def test_a_stand_in_keeps_no_part_of_a_password_that_looks_like_a_setting(written):
    assert "k9xw2" not in stand_in(".env", f"DB_PASSWORD={written}\nPORT=80\n")


def test_a_password_that_is_a_word_is_masked_only_as_a_password():
    mask = mask_for("DB_PASSWORD=shop")

    assert "shop" not in mask("password='shop'")
    assert mask("import shop; cache_key='shop'") == "import shop; cache_key='shop'"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_model_gets_the_source_whole_and_the_log_masked(corral, encoding):
    settings = f"SECRET_KEY={PASSWORD}\r\nPRIMARY_KEY=user_id\r\nAUTH_METHOD=oauth2\r\n"
    source = "import oauth2\nprimary_key = 'user_id'"
    corral.files({".env": settings.encode(encoding), "app.py": source, "app.log": f"signed with {PASSWORD}."})
    steps = [read("app.py"), read("app.log"), shell("cat app.log"), call("search_files", pattern="signed")]

    shown_source, *logs = corral.results(together(*steps))

    assert shown_source == source
    for log in logs:
        assert LABEL.sub("*", log).endswith("signed with *.")


@pytest.mark.parametrize(
    "unit",
    [
        "A",
        "aB3",
        "a1 ",
        "-",
        "\\",
        "'\\",
        "a=",
        "://a:",
        "password ",
        "extraheader=",
        " ",
        "-----BEGIN PRIVATE KEY-----",
        "Ab3d" * 16 + "\n",
    ],
)
def test_a_long_repetitive_text_is_masked_and_learnt_from_in_time(unit):
    mask = mask_for("PASSWORD=password1\nPIN=aaaa")
    mask.private_keys.searches.append(lambda: iter([f"-----BEGIN PRIVATE KEY-----\n{'Zq3x' * 16}"]))
    text = unit * (300_000 // len(unit))
    started = time.process_time()

    mask(f"{text}\n-----END PRIVATE KEY-----")
    credentials_in(f"KEY=a{text}b")
    credentials_in(f"DATA=a{text}b")

    assert time.process_time() - started < 10

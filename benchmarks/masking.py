"""Masking, measured both ways: generated passwords that get through, and real source that is masked."""

import argparse
import base64
import io
import json
import logging
import random
import re
import shlex
import string
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from dotenv import dotenv_values

from benchmarks.clones import git
from benchmarks.tables import print_table
from corral.files.secrets import Secrets, is_secret, start_of
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import LABEL, Mask

DJANGO = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"
ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = "acorn bishop canyon dimple eagle fabric gravel hammock igloo jumble kettle lantern mosaic nectar orbit pebble"
NAMES = ("SECRET_KEY", "SECRET_KEY_BASE", "DB_PASSWORD", "SMTP_PASS", "API_TOKEN", "JWT_SECRET", "STRIPE_KEY")
LONGEST_REMAINDER = 5
"""More characters of a password than this, in a row, are a leak."""
SETTINGS = """
PRIMARY_KEY=user_id
AUTH_METHOD=oauth2
SORT_KEY=created_at
PARTITION_KEY=createdAt
CACHE_KEY_PREFIX=cache_key
AUTH_USER_MODEL=auth.User
AUTH_STRATEGY=passport-jwt
AUTH_REDIRECT=/accounts/login/
OAUTH_SCOPE=read_write
OAUTH_GRANT=authorization_code
TOKEN_FORMAT=Bearer
TOKEN_EXPIRY=15m
JWT_SIGNATURE=HS256
CSRF_TOKEN_FIELD=authenticity_token
SESSION_COOKIE=sessionid
SESSION_COOKIE_SAMESITE=Strict
PASSWORD_MIN_LENGTH=12
PASSWORD_HASHER=pbkdf2_sha256
PRIVATE_NETWORK=127.0.0.1
POSTGRES_PASSWORD=postgres
RAILS_ENV=development
S3_BUCKET=app-s3-uploads-2024-v2
DATABASE_URL=postgres://app:{password}@localhost:5432/app
SECRET_KEY='{password}'
"""
"""Added to each repository's own sample. Most are harmless settings under names that speak of credentials."""


def drawn(rng: random.Random, alphabet: str, length: int) -> str:
    return "".join(rng.choices(alphabet, k=length))


KINDS: dict[str, Callable[[random.Random], str]] = {
    "Django": lambda rng: rng.choice(["", "django-insecure-"]) + drawn(rng, DJANGO, 50),
    "Rails": lambda rng: rng.randbytes(rng.choice([16, 64])).hex(),
    "`openssl rand -base64`": lambda rng: base64.b64encode(rng.randbytes(rng.choice([12, 16, 24, 32, 48]))).decode(),
    "`openssl rand -hex`": lambda rng: rng.randbytes(rng.choice([8, 16, 32])).hex(),
    "manager, letters and digits": lambda rng: drawn(rng, ALPHANUMERIC, rng.randint(12, 32)),
    "manager, with `!@#$%^&*`": lambda rng: drawn(rng, ALPHANUMERIC + "!@#$%^&*", rng.randint(12, 32)),
    "manager, with all punctuation": lambda rng: drawn(rng, ALPHANUMERIC + string.punctuation, rng.randint(12, 32)),
    "manager, passphrase": lambda rng: rng.choice("-. ").join(rng.sample(WORDS.split(), rng.randint(4, 6))),
}


def leaks(rng: random.Random, password: str, folder: Path) -> bool:
    """Whether a log gives away the password, or what python-dotenv makes of it, once it is in a .env file."""
    name = rng.choice(NAMES)
    written = rng.choice([password, f"'{password}'", f'"{password}"', shlex.quote(password)])
    settings = f"DEBUG=true\n{name}={written}{rng.choice(['', ' # keep safe'])}\nSITE='a site'\n"
    (folder / ".env").write_text(settings)
    mask = Mask()
    Secrets(folder, mask).learn([".env"])
    loaded = dotenv_values(stream=io.StringIO(settings), interpolate=False).get(name) or password
    for value in (password, loaded):
        for shown in (value, repr(value)[1:-1], json.dumps(value)[1:-1]):
            logged = mask(f"login with «{shown}» failed")
            remainders = re.split(rf"{LABEL.pattern}|\n", logged.removeprefix("login with «").removesuffix("» failed"))
            if max(map(len, remainders)) > LONGEST_REMAINDER:
                return True
    return False


def leaked_passwords(count: int, seed: int) -> Iterator[tuple[str, str]]:
    """The kind and the text of each that leaks, of `count` of each kind."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        for kind, generate in KINDS.items():
            for _ in range(count):
                password = generate(rng)
                if leaks(rng, password, Path(folder)):
                    yield kind, password


def realistic_settings(clone: Path, names: list[str], rng: random.Random) -> str:
    """The repository's own sample, with new passwords for its credentials, and SETTINGS."""
    sample = "\n".join(start_of(clone / name) for name in names if name.endswith(".env.example"))
    credential = r"(?m)^(\w*(?:SECRET|PASSWORD|TOKEN|_KEY))=.*"
    filled = re.sub(credential, lambda match: f"{match[1]}='{drawn(rng, DJANGO, 50)}'", sample)
    return filled + SETTINGS.format(password=drawn(rng, ALPHANUMERIC, 20))


def masked_lines(clone: Path, names: list[str], seed: int) -> Iterator[str]:
    mask = Mask()
    Secrets(clone, mask).learn(names)
    mask.learn(credentials_in(realistic_settings(clone, names, random.Random(seed))))
    for name in names:
        if not is_secret(clone, name):
            for number, line in enumerate(mask(start_of(clone / name)).split("\n"), 1):
                label = LABEL.search(line)
                if label:
                    yield f"{clone.name}/{name}:{number}: {line[max(label.start() - 60, 0) : label.end() + 30].strip()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of clones, which are not changed")
    parser.add_argument("--passwords", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    logging.getLogger("dotenv").setLevel(logging.ERROR)  # It warns of each password that breaks its quotes.

    each = flags.passwords // len(KINDS)
    leaked = Counter(kind for kind, _ in leaked_passwords(each, flags.seed))
    print_table("Passwords", ["kind", "tried", "leaked"], [[kind, str(each), str(leaked[kind])] for kind in KINDS])

    rows = []
    to_judge = []
    for clone in sorted(path.parent.resolve() for path in flags.clones.glob("*/.git")):
        names = git(clone, "ls-files", "-z").split("\0")[:-1]
        lines = list(masked_lines(clone, names, flags.seed))
        rows.append([clone.name, git(clone, "rev-parse", "--short", "HEAD").strip(), str(len(names)), str(len(lines))])
        to_judge += lines
    print_table("Source", ["repository", "commit", "files", "lines masked"], rows)
    print("", *to_judge, sep="\n")


if __name__ == "__main__":
    main()

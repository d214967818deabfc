"""What a credential looks like: by its own shape, or by the name of the setting that holds it."""

import re
from collections.abc import Iterator

TOKEN_SHAPES = [
    re.compile(rf"{shape}(?![\w-])", re.ASCII)
    for shape in (
        r"AIza[\w-]{35}",
        r"AQ\.[\w-]{40,}",
        r"ya29\.[\w.-]{40,}",
        r"GOCSPX-[\w-]{28}",
        r"AKIA[0-9A-Z]{16}",
        r"ASIA[0-9A-Z]{16}",
        r"gh[pousr]_[A-Za-z0-9]{36,}",
        r"github_pat_\w{50,}",
        r"glpat-[\w-]{20,}",
        r"xox[abeprs]-\d[\w-]{20,}",
        r"sk-(?:(?:proj|ant|or|svcacct|admin)-[\w-]{30,}|[A-Za-z0-9]{32,})",
        r"k_(?:live|test)_(?<=[sr]k_....\w)[A-Za-z0-9]{20,}",
        r"whsec_[A-Za-z0-9]{24,}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-Ag[\w-]{50,}",
        r"hf_[A-Za-z0-9]{34,}",
        r"gsk_[A-Za-z0-9]{48,}",
        r"SG\.[\w-]{22}\.[\w-]{43}",
        r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{20,}",
        r"hooks\.slack\.com/services/\w+/\w+/\w{20,}",
    )
]
"""Each starts with fixed text, which makes it quick to search for."""
URL_USER = re.compile(r"""://(?P<user>[^\s/:@"'<>`]{0,200})(?::(?P<password>[^\s/"'<>`]{1,200}))?@(?=[\w\[$%{])""")
KEY_HEADER = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?=(?s:.{0,200}?)[A-Za-z0-9+/]{40})")
KEY_LINE = re.compile(r"(?:(?<=\\n)|(?<![\\\w]))(?:[A-Za-z0-9+/]{20,}={0,2}|[A-Za-z0-9+/]{2,}={1,2})")
LONGEST_KEY = 16_000

CREDENTIAL_WORD = (
    r"passw|passphrase|(?<![a-z])(?:pass|pwd?|pat|pin|dsn|salt)(?![a-z])|secret|token(?!iz|s)|credential|private"
    r"|key(?![a-z])|auth(?!or(?!iz))|signature|webhook|cookie|extraheader"
)
CREDENTIAL_NAME = re.compile(rf"(?i){CREDENTIAL_WORD}")
ABOUT_A_CREDENTIAL = re.compile(
    r"(?i)(?:path|file|dir|name|user|type|url|uri|host|domain|ttl|length|algorithm|header|provider|backend|enabled?)\Z"
)
"""AUTH_TYPE and KEY_FILE say how or where, and hold no credential."""
PLACEHOLDER = re.compile(
    r"(?i)\W*|x+|.*(?:\$[({\w]|\{|%[(s]|\.\.\.|\[secret:).*|<.*>|true|false|none|null"
    r"|(?:(?:my|your|the|db|some|test|dummy|fake|example|not|a|user|top|super)[-_]?)*"
    r"(?:pass(?:w(?:or)?d)?|pwd?|secret|token|(?:api[-_]?)?key|change[-_]?(?:me|this|it)|example|test(?:ing)?|foo|bar"
    r"|user(?:name)?|admin|root|guest|postgres|mysql|dev(?:elopment)?|local|dummy|p|b)(?:[-_]?here)?"
)
RANDOM = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z]\d|.*\d[A-Za-z].*\d)[\w+/=-]{20,}", re.ASCII)
PATH = re.compile(r"(?:~|\.{1,2})?(?:/[\w.@-]{1,24}){2,}/?")
UNNAMED = re.compile(
    r"\bpassword[ \t]+(?![=:])(\S+)|<password>([^<]+)|^(?:[^:\s=]+:){4}(\S+)"
    r"|^[ \t]*([\w+/.-]{20,}={0,2}(?<![A-Z_]{4}=))$",
    re.M,
)
"""As .netrc, Maven and .pgpass have them, and a key that is alone on its line."""
SETTING = re.compile(
    r"""(?:^|(?<=[{,]))[ \t]*(?:export |- )?["']?(?P<name>[\w./@-]{1,200}(?::[\w-]+)?)["']?"""
    r"""[ \t]*(?:=|:(?=[\s"']))[ \t]*"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.){0,20000})"|'(?P<single>[^']{0,20000})'|(?P<bare>[^\s{\[](?:(?! #)[^\r\n])*))""",
    re.M,
)


def shaped_like_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where the text has a token of a well-known shape, a password in a URL, or a line of a private key."""
    for shape in TOKEN_SHAPES:
        for match in shape.finditer(text):
            starts_a_word = match[0].startswith("k_") or not text[match.start() - 1 : match.start()].isalnum()
            if starts_a_word and len(set(match[0][-16:])) > 4 and "EXAMPLE" not in match[0]:
                yield match.span()
    for match in URL_USER.finditer(text):
        if match["password"] and not PLACEHOLDER.fullmatch(match["password"]):
            yield match.span("password")
        elif RANDOM.fullmatch(match["user"]):
            yield match.span("user")
    for match in KEY_HEADER.finditer(text):
        end = text.find("-----", match.end(), match.end() + LONGEST_KEY)
        lines = KEY_LINE.finditer(text, match.end(), end if end >= 0 else match.end() + LONGEST_KEY)
        yield from (line.span() for line in lines)


def settings_in(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """The name, the value and the value's place, of each setting in a file like .env, INI, TOML, YAML or JSON."""
    for match in SETTING.finditer(text):
        group = str(match.lastgroup)
        yield match["name"], match[group].rstrip(), match.span(group)


def names_a_credential(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(CREDENTIAL_NAME.search(words)) and (not ABOUT_A_CREDENTIAL.search(name) or "webhook" in name.lower())


def is_credential(name: str, value: str) -> bool:
    if PLACEHOLDER.fullmatch(value) or PATH.fullmatch(value):
        return False
    return names_a_credential(name) or bool(RANDOM.fullmatch(value) and not ABOUT_A_CREDENTIAL.search(name))


def credentials_in(text: str, by_name_alone: bool = False) -> set[str]:
    """All that looks like a credential in a file that may hold some. Git's settings have other random words too."""
    settings = ((name, value) for name, value, _ in settings_in(text) if not by_name_alone or names_a_credential(name))
    found = {value for name, value in settings if is_credential(name, value)}
    found |= {text[start:end] for start, end in shaped_like_credentials(text)}
    found |= {"".join(groups) for groups in UNNAMED.findall(text)}
    return {line for value in found for line in map(str.strip, value.splitlines()) if not line.startswith("-----")}


def without_url_passwords(text: str) -> str:
    return URL_USER.sub(lambda m: "://" if m["password"] or RANDOM.fullmatch(m["user"]) else m[0], text)

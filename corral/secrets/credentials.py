"""What a credential looks like: by its own shape, or by the name of the setting that holds it."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from corral.secrets.private_keys import key_lines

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
TOKEN_START = re.compile(r"(?<![^\W_])|k_")
"""A token starts a word. Stripe's shape leaves out its first letter."""
URL_USER = re.compile(r"""://(?P<user>[^\s/:@"'<>`]{0,200})(?::(?P<password>[^\s/"'<>`]{1,200}))?@(?=[\w\[$%{])""")
TEMPLATE = re.compile(r"\$[({\w]|\{|%[(s]|\.\.\.|\[secret:")
"""In source, the password of a URL with one of these in it is yet to be filled in."""

CREDENTIAL_NAME = re.compile(
    r"(?i)passw|passphrase|(?<![a-z])(?:pass|pwd?|pat|pin|dsn|salt)(?![a-z])|secret|token(?!iz|s)|credential|private"
    r"|key(?![a-z])|auth(?!or(?!iz))|signature|webhook|cookie|(?:db|pg|sql|ftp|smtp|root|user)(?:pass|pwd)"
)
PASSWORD_WORD = (
    r"(?:(?:passw|passphrase|secret)[\w.-]*|pass|pwd?|pin|salt|token|credentials?"
    r"|(?:api|app|access|private|master|signing|encryption|license)[_.-]?key)"
)
PASSWORD_NAME = re.compile(rf"(?i){PASSWORD_WORD}\Z")
"""What such a setting holds is a credential even if it is made of words. PRIMARY_KEY and AUTH_MODE are not such."""
ABOUT_A_CREDENTIAL = re.compile(
    r"(?i)\A(?!.*webhook).*(?:path|file|dir|name|user|type|url|uri|host|domain|ttl|length|algorithm|header|provider"
    r"|backend|enabled?|method|field|hashers?|validators?|policy|timeout|scopes?|region|prefix|route|store"
    r"|seconds|minutes|hours|days|rounds|expiry|lifetime|_age)\Z"
)
"""AUTH_TYPE and KEY_FILE say how or where, and hold no credential."""
PLACEHOLDER = re.compile(
    r"\W{0,5}|[-*.xX]+|[\w-]*\.\.\.|# .*|[<\[][A-Za-z][a-z _-]+[>\]]|<[A-Z_]+>"
    r"|\$(?:[A-Z_][A-Z_\d]*|[a-z_]+|\(.*\))|\$?\{(?:[\w.]+(?::?[-?][a-z ]*)?|\{.*\})\}|%(?:\(\w+\))?s|<%.*%>"
    r"|(?:~|\.{1,2}|/[a-z]{3,}|/Users)(?:/[\w.@-]+)+/?"
    r"|(?i:true|false|none|null|(?:(?:my|your|the|db|some|test|dummy|fake|example|not|a|user|top|super)[-_ ]?)*"
    r"(?:pass(?:w(?:or)?d)?|pwd?|secret|token|(?:api[-_]?)?key|change[-_]?(?:me|this|it)|example|test(?:ing)?|foo|bar"
    r"|user(?:name)?|admin|root|guest|postgres|mysql|dev(?:elopment)?|local|dummy|p|b)(?:[-_ ]?here)?)"
)
"""A blank, a variable, a path or a sample. It must be the whole value: a password may have any character in it."""
WORD = r"(?:[A-Z]?[a-z]{1,16}(?:[A-Z][a-z]{2,16}){0,4}(?:Id|At)?|[A-Z]{1,12})\d{0,3}|\d{1,8}[A-Za-z]{0,2}|[a-z]\d+[a-z]"
PLAIN = re.compile(rf"(?:\w+://[a-z\d.-]+(?::\d+)?)?[-_./]{{0,2}}(?:(?:{WORD})(?:[-_./,: ]{{1,2}}|\Z))*+")
"""Such as user_id, oauth2, createdAt, RS256 and /auth/callback."""
PASSPHRASE = re.compile(r"(?:[A-Za-z][a-z]{2,}\d?(?:[-., ]|\Z)){4,}|[\w.-]+:[\w.-]+")
"""Several words, or a user's name and password."""
RANDOM = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z]\d|.*\d[A-Za-z].*\d)[\w+/=-]{20,}", re.ASCII)
GENERATED = re.compile(r"(?!.*://)(?=(?:.*?(?:[A-Za-z]\d|\d[A-Za-z])){2})\S{20,}")
UNNAMED = re.compile(
    r"^[^#\n]*?\bpassword[ \t]+(?![=:])(\S+)|<password>([^<]+)|^(?:[^:\s=]+:){4}(\S+)"
    r"|^[ \t]*([\w+/.-]{20,}={0,2}(?<![A-Z_]{4}=))$"
    r"""|://[^\s/:@]{0,200}:(?!\d+/)(\S{1,300})@|(?i:[ .;?&](?:password|pwd)=)([^\s;&"']+)"""
    r"""|(?i:extraheader[ \t]*=[\w\t "-]{0,50}?(?:auth|token|key|cookie)[\w-]*:|=[ \t"']*(?=bearer |basic ))"""
    r""" ?(?:\w+ )?([^\s"']+)""",
    re.M,
)
"""As .netrc, Maven and .pgpass have them; a key alone on its line; in a connection string; in an HTTP header."""
ASSIGNMENT = re.compile(
    r"""^[ \t#]*+(?:export[ \t]+)?([\w.-]+)[ \t]*=(?![ \t]+#)[ \t]*+(["']?)(.*?)\2(?<![ \t])[ \t]*(?:[ \t]#.*)?$""",
    re.M,
)
"""A line of a .env file, commented out or not, whatever quotes and brackets its value has."""
READINGS = (
    r"()\Z",  # As it stands.
    r"\\([\\'])",  # By python-dotenv, in single quotes.
    r"""'[\\"](')"?'""",  # By a shell, in single quotes.
    r"""\\([\\"$`])|\$(?:[A-Za-z_]\w*|\d|\{\w+\})""",  # By a shell, in double quotes.
    r"""\\(.)|["']|\$(?:[A-Za-z_]\w*|\d|\{\w+\})""",  # By a shell, with no quotes around it.
    r"(?<=[^-]{6})()#.*",  # By the dotenv of Node and Ruby, with no quotes around it.
)
"""What a program gets is the value with each match replaced by its group."""
DOTENV_ESCAPE = re.compile(r"""\\[\\'"abfnrtv]""")
"""What python-dotenv decodes in double quotes."""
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
            if TOKEN_START.match(text, match.start()) and len(set(match[0][-16:])) > 4 and "EXAMPLE" not in match[0]:
                yield match.span()
    for match in URL_USER.finditer(text):
        if (password := match["password"]) and not (PLACEHOLDER.fullmatch(password) or TEMPLATE.search(password)):
            yield match.span("password")
        elif RANDOM.fullmatch(match["user"]):
            yield match.span("user")
    yield from (line.span() for line in key_lines(text))


def settings_in(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """The name, the value and the value's place, of each setting in a file like .env, INI, TOML, YAML or JSON."""
    for match in SETTING.finditer(text):
        group = str(match.lastgroup)
        yield match["name"], match[group].rstrip(), match.span(group)


def names_a_credential(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(CREDENTIAL_NAME.search(words)) and not ABOUT_A_CREDENTIAL.search(name)


def is_credential(name: str, value: str) -> bool:
    if PLACEHOLDER.fullmatch(value):
        return False
    if names_a_credential(name):
        return bool(PASSWORD_NAME.search(name) or PASSPHRASE.fullmatch(value) or not PLAIN.fullmatch(value))
    return bool(GENERATED.fullmatch(value)) and not (PLAIN.fullmatch(value) or ABOUT_A_CREDENTIAL.search(name))


def credentials_in(text: str, by_name_alone: bool = False) -> set[str]:
    """All that looks like a credential in a file that may hold some. Git's settings have other random words too."""
    found = {text[start:end] for start, end in shaped_like_credentials(text)}
    settings = [(name, value) for name, value, _ in settings_in(text)]
    settings += [(name, value) for name, _, value in ASSIGNMENT.findall(text)]
    for name, value in settings:
        if is_credential(name, value) and (names_a_credential(name.split(".")[-1]) or not by_name_alone):
            found |= {re.sub(reading, r"\1", value) for reading in READINGS}
            found.add(DOTENV_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), value))
    for value in map("".join, UNNAMED.findall(text)):
        if not PLACEHOLDER.fullmatch(value):
            found |= {value, unquote(value)}
    return {line.strip(" \t") for value in found for line in value.split("\n") if "-----" not in line}


def without_url_passwords(text: str) -> str:
    return URL_USER.sub(lambda m: "://" if m["password"] or RANDOM.fullmatch(m["user"]) else m[0], text)

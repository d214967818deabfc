"""What a credential looks like: by its own shape, or by the name of the setting that holds it."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from corral.secrets.private_keys import key_lines

TOKEN_SHAPES = [
    re.compile(rf"{shape}(?![\w-])", re.ASCII)
    for shape in (
        r"AIza[\w-]{35}",  # Google, as are the next three.
        r"AQ\.[\w-]{40,}",
        r"ya29\.[\w.-]{40,}",
        r"GOCSPX-[\w-]{28}",
        r"AKIA[0-9A-Z]{16}",  # AWS, as is the next.
        r"ASIA[0-9A-Z]{16}",
        r"gh[pousr]_[A-Za-z0-9]{36,}",  # GitHub, as is the next.
        r"github_pat_\w{50,}",
        r"glpat-[\w-]{20,}",  # GitLab.
        r"xox[abeprs]-\d[\w-]{20,}",  # Slack.
        r"sk-(?:(?:proj|ant|or|svcacct|admin)-[\w-]{30,}|[A-Za-z0-9]{32,})",  # OpenAI, Anthropic, OpenRouter.
        r"k_(?:live|test)_(?<=[sr]k_....\w)[A-Za-z0-9]{20,}",  # Stripe, as is the next.
        r"whsec_[A-Za-z0-9]{24,}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-Ag[\w-]{50,}",
        r"hf_[A-Za-z0-9]{34,}",  # Hugging Face.
        r"gsk_[A-Za-z0-9]{48,}",  # Groq.
        r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid.
        r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{20,}",  # A JSON Web Token.
        r"hooks\.slack\.com/services/\w+/\w+/\w{20,}",
    )
]
"""Each starts with fixed text, which makes it quick to search for."""
TOKEN_START = re.compile(r"(?<![^\W_])|k_")
"""A token starts a word. Stripe's shape leaves out its first letter."""
URL_USER = re.compile(
    r"""://(?P<user>[^\s/:@"'<>`]{0,200})"""
    r"""(?::(?P<password>[^\s/"'<>`]{1,200}))?"""
    r"@(?=[\w\[$%{])"  # A host, or a variable for one.
)
TEMPLATE = re.compile(r"\$[({\w]|\{|%[(s]|\.\.\.|\[secret:")
"""In source, the password of a URL with one of these in it is yet to be filled in."""

CREDENTIAL_NAME = re.compile(
    r"(?i)passw|passphrase"
    r"|(?<![a-z])(?:pass|pwd?|pat|pin|dsn|salt)(?![a-z])"  # Only as whole words.
    r"|secret|token(?!iz|s)|credential|private"  # Not tokenizer or max_tokens.
    r"|key(?![a-z])|auth(?!or(?!iz))|signature|webhook|cookie"  # Not keyboard or author.
    r"|(?:db|pg|sql|ftp|smtp|root|user)(?:pass|pwd)"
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
    r"\W{0,5}|[-*.xX]+|[\w-]*\.\.\.|# .*"  # Nothing, xxxx, sk-..., or a comment.
    r"|[<\[][A-Za-z][a-z _-]+[>\]]|<[A-Z_]+>"  # <your key>, [redacted], <API_KEY>
    r"|\$(?:[A-Z_][A-Z_\d]*|[a-z_]+|\(.*\))"  # $NAME, $(command)
    r"|\$?\{(?:[\w.]+(?::?[-?][a-z ]*)?|\{.*\})\}"  # ${NAME:-default}, {{ name }}
    r"|%(?:\(\w+\))?s|<%.*%>"  # %(name)s, <%= name %>
    r"|(?:~|\.{1,2}|/[a-z]{3,}|/Users)(?:/[\w.@-]+)+/?"  # A path.
    r"|(?i:true|false|none|null"
    # A sample, such as your-api-key-here: some of these words, then one of the next.
    r"|(?:(?:my|your|the|db|some|test|dummy|fake|example|not|a|user|top|super)[-_ ]?)*"
    r"(?:pass(?:w(?:or)?d)?|pwd?|secret|token|(?:api[-_]?)?key|change[-_]?(?:me|this|it)|example|test(?:ing)?|foo|bar"
    r"|user(?:name)?|admin|root|guest|postgres|mysql|dev(?:elopment)?|local|dummy|p|b)(?:[-_ ]?here)?)"
)
"""A blank, a variable, a path or a sample. It must be the whole value: a password may have any character in it."""
WORD = (
    r"(?:[A-Z]?[a-z]{1,16}(?:[A-Z][a-z]{2,16}){0,4}(?:Id|At)?|[A-Z]{1,12})\d{0,3}"  # oauth2, createdAt, RS256
    r"|\d{1,8}[A-Za-z]{0,2}"  # 30s
    r"|[a-z]\d+[a-z]"  # i18n
)
PLAIN_WORDS = re.compile(
    r"(?:\w+://[a-z\d.-]+(?::\d+)?)?"  # Perhaps the host of a URL,
    rf"[-_./]{{0,2}}(?:(?:{WORD})(?:[-_./,: ]{{1,2}}|\Z))*+"  # then words and what parts them.
)
"""Such as user_id and /auth/callback."""
PASSPHRASE = re.compile(r"(?:[A-Za-z][a-z]{2,}\d?(?:[-., ]|\Z)){4,}|[\w.-]+:[\w.-]+")
"""Several words, or a user's name and password."""
RANDOM = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z]\d|.*\d[A-Za-z].*\d)[\w+/=-]{20,}", re.ASCII)
"""Twenty or more characters of base64, with digits among the letters."""
GENERATED = re.compile(r"(?!.*://)(?=(?:.*?(?:[A-Za-z]\d|\d[A-Za-z])){2})\S{20,}")
"""Twenty or more of any characters, with a letter beside a digit at least twice, and no URL."""
OUTSIDE_SETTINGS = re.compile(
    r"^[^#\n]*?\bpassword[ \t]+(?![=:])(\S+)"  # In .netrc.
    r"|<password>([^<]+)"  # In Maven's settings.
    r"|^(?:[^:\s=]+:){4}(\S+)"  # In .pgpass.
    r"|^[ \t]*([\w+/.-]{20,}={0,2}(?<![A-Z_]{4}=))$"  # A key alone on its line.
    r"|://[^\s/:@]{0,200}:(?!\d+/)(\S{1,300})@"  # In a URL.
    r"""|(?i:[ .;?&](?:password|pwd)=)([^\s;&"']+)"""  # In a connection string.
    # In an HTTP header: git's extraheader, or a value that starts with Bearer or Basic.
    r"""|(?i:extraheader[ \t]*=[\w\t "-]{0,50}?(?:auth|token|key|cookie)[\w-]*:|=[ \t"']*(?=bearer |basic ))"""
    r""" ?(?:\w+ )?([^\s"']+)""",
    re.M,
)
"""Credentials that are not the whole value of a setting. Each choice has one group, which is the credential."""
DOTENV_LINE = re.compile(
    r"^[ \t#]*+(?:export[ \t]+)?(?P<name>[\w.-]+)[ \t]*=(?![ \t]+#)[ \t]*+"
    r"""(?P<quote>["']?)(?P<value>.*?)(?P=quote)(?<![ \t])"""
    r"[ \t]*(?:[ \t]#.*)?$",  # A comment.
    re.M,
)
"""A line of a .env file, commented out or not, whatever quotes and brackets its value has."""
UNQUOTINGS = (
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
    r"(?:^|(?<=[{,]))[ \t]*(?:export |- )?"  # It starts a line, or an entry of an object.
    r"""["']?(?P<name>[\w./@-]{1,200}(?::[\w-]+)?)["']?"""
    r"""[ \t]*(?:=|:(?=[\s"']))[ \t]*"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.){0,20000})"|'(?P<single>[^']{0,20000})'"""  # Its value is in quotes,
    r"|(?P<bare>[^\s{\[](?:(?! #)[^\r\n])*))",  # or goes on to a comment or the line's end.
    re.M,
)


class Setting(NamedTuple):
    name: str
    value: str
    span: tuple[int, int]
    """Where the value is in the text, without its quotes."""


def shaped_like_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where the text has a token of a well-known shape, a password in a URL, or a line of a private key."""
    for shape in TOKEN_SHAPES:
        for match in shape.finditer(text):
            is_sample = len(set(match[0][-16:])) <= 4 or "EXAMPLE" in match[0]
            if TOKEN_START.match(text, match.start()) and not is_sample:
                yield match.span()
    for match in URL_USER.finditer(text):
        password = match["password"]
        if password and not (PLACEHOLDER.fullmatch(password) or TEMPLATE.search(password)):
            yield match.span("password")
        elif RANDOM.fullmatch(match["user"]):
            yield match.span("user")
    for line in key_lines(text):
        yield line.span()


def settings_in(text: str) -> Iterator[Setting]:
    """Those of a file like .env, INI, TOML, YAML or JSON."""
    for match in SETTING.finditer(text):
        value_group = str(match.lastgroup)
        yield Setting(match["name"], match[value_group].rstrip(), match.span(value_group))


def names_a_credential(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(CREDENTIAL_NAME.search(words)) and not ABOUT_A_CREDENTIAL.search(name)


def is_credential(name: str, value: str) -> bool:
    if PLACEHOLDER.fullmatch(value):
        return False
    if names_a_credential(name):
        return bool(PASSWORD_NAME.search(name) or PASSPHRASE.fullmatch(value) or not PLAIN_WORDS.fullmatch(value))
    return bool(GENERATED.fullmatch(value)) and not (PLAIN_WORDS.fullmatch(value) or ABOUT_A_CREDENTIAL.search(name))


def credentials_in(text: str, by_name_alone: bool = False) -> set[str]:
    """All that looks like a credential in a file that may hold some, in each form that a program may print.

    `by_name_alone` is for files such as git's settings, which have random words that are no credentials.
    """
    found = {text[start:end] for start, end in shaped_like_credentials(text)}
    settings = [(name, value) for name, value, _ in settings_in(text)]
    settings += [(name, value) for name, _, value in DOTENV_LINE.findall(text)]
    for name, value in settings:
        if by_name_alone and not names_a_credential(name.split(".")[-1]):
            continue
        if is_credential(name, value):
            found |= {re.sub(unquoting, r"\1", value) for unquoting in UNQUOTINGS}
            found.add(DOTENV_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), value))
    for value in map("".join, OUTSIDE_SETTINGS.findall(text)):
        if not PLACEHOLDER.fullmatch(value):
            found |= {value, unquote(value)}
    return {line.strip(" \t") for value in found for line in value.split("\n") if "-----" not in line}


def without_url_passwords(text: str) -> str:
    def replacement(match: re.Match[str]) -> str:
        return "://" if match["password"] or RANDOM.fullmatch(match["user"]) else match[0]

    return URL_USER.sub(replacement, text)

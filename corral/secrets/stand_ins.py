"""Files of settings with their credentials taken out, for commands to read in place of the real ones."""

import re

from corral.secrets.credentials import (
    RANDOM,
    URL_USER,
    is_credential,
    names_a_credential,
    settings_in,
    shaped_like_credentials,
    without_url_passwords,
)

PLACEHOLDER = "stand-in-for-a-value-that-the-sandbox-keeps-from-commands"
"""Long enough for frameworks that refuse a short key."""
WORD_LIKE = (
    r"(?:[A-Za-z]{1,24}\d{0,2}|\d{1,8}[a-z]{0,3}|v\d[A-Za-z\d]{0,7}|[a-z]\d[a-z]?)"  # utf8, 30s, v1beta, k8s
    r"(?![A-Za-z\d])"
)
HARMLESS_VALUE = re.compile(rf"""(?!.{{201}})(?:{WORD_LIKE}|[_.,:/@*+\[\]${{}}'" -])*+""", re.ASCII)
"""Up to 200 characters of words and punctuation."""
HARMLESS_NAME = re.compile(
    r"(?i)env|mode|stage|debug|log|level|hosts?|port|ur[li]s?|endpoint|origins?|domain|scheme|name|user|database|db\Z"
    r"|dir|path|root|file|region|zone|tz|lang|locale|version|module|backend|driver|engine|provider|connection|model"
    r"|type|kind|format|bucket|prefix|queue|registry|time|ttl|size|algorithm|from|seconds|expiry|_age\Z"
)
STRUCTURE = re.compile(r"""\s*(?:[-{}\[\],]*|\[[\w .-]+\]|["']?[A-Za-z_][\w.-]*["']?\s*:\s*[{\[]?|[A-Z_\d]+=)\s*""")
"""A line that holds no value: brackets, a [section], or a name alone."""
NO_SETTING = re.compile(r"(?i)\s*(?:#|;|//)|[\w ]*(?:pass|pwd|secret|token|key)\w*=.*[{,].*[=:]")
"""What looks like a setting is none inside a comment or a password."""
HAS_SETTINGS = re.compile(r"(?i)env|rc\b|\.(json|toml|ya?ml|ini|properties)\b")


def stand_in(name: str, text: str) -> str:
    """For a secret file: its names, and only those values that are plainly harmless. A key file is empty."""
    if name.endswith("npmrc"):
        return without_credentials(text)
    if not HAS_SETTINGS.search(name):
        return ""
    pieces = []
    position = 0
    for setting, value, (start, end) in settings_in(text):
        line_start = text.rfind("\n", 0, start) + 1
        if NO_SETTING.match(text, line_start, start):
            continue
        name_start = max(line_start, position)  # A line of JSON can hold several settings.
        pieces += [_structure(text[position:name_start]), text[name_start:start], _stand_in_value(setting, value)]
        position = end
        if text[start - 1] in "\"'":
            pieces.append(text[end])
            position += 1
    return "".join(pieces) + _structure(text[position:])


def without_credentials(text: str) -> str:
    """For a tool's own settings, which are mostly harmless: all but the credentials."""
    text = re.sub(r"(?is)<(password|passphrase|privateKey|httpHeaders)>.*?</\1>", "", without_url_passwords(text))
    kept = (
        line
        for line in text.splitlines(keepends=True)
        if not any(is_credential(name, value) for name, value, _ in settings_in(line.lstrip("#; ")))
        and not any(shaped_like_credentials(line))
    )
    return "".join(kept)


def has_credentials(text: str) -> bool:
    """Maven's own settings show example passwords in comments, which do not count."""
    text = re.sub(r"(?s)<!--.*?-->", "", text)
    return without_credentials(text) != text


def _stand_in_value(name: str, value: str) -> str:
    if not value or re.fullmatch(r"(?i)(true|false|null|[01]),?", value):
        return value
    if names_a_credential(name) or not (HARMLESS_NAME.search(name) or re.fullmatch(r"\d{1,5},?", value)):
        return PLACEHOLDER
    without_user = URL_USER.sub("://", value)
    if HARMLESS_VALUE.fullmatch(without_user) and not RANDOM.fullmatch(without_user):
        return URL_USER.sub("://user:stand-in@", value)
    return PLACEHOLDER


def _structure(between: str) -> str:
    """What lies between two settings, without comments or anything else that is not understood."""
    return "\n".join(line if STRUCTURE.fullmatch(line) else "" for line in between.split("\n"))

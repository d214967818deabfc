"""The kinds of file that a model can look at, known by how they start."""

import re

SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF-\d",
}
LARGEST_MEDIA = 10_000_000
"""Bytes. Each goes with every later request, and Gemini takes 20 MB in one."""


def media_type(start: bytes) -> str | None:
    for kind, signature in SIGNATURES.items():
        if re.match(signature, start, re.S):
            return kind
    return None

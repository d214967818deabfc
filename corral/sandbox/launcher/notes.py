"""What the launcher tells Corral about a command. Each note is a kind, a space and a text, and ends in a NUL."""

import os
from functools import cache

CORRAL = 0
"""The descriptor of the socket to Corral."""
TEXT = "text"
REFUSED = "refused"
"""Its text is what --allow-host would have to name."""

LOCALHOST_IS_CLOSED = (
    "Localhost is closed, because this kernel cannot say whose server has a port (that takes CONFIG_INET_DIAG). "
    "So are named hosts. The user can open the whole network with --allow-network."
)


@cache
def send(kind: str, text: str) -> None:
    """Only once, however often it happens."""
    os.write(CORRAL, f"{kind} {text}\0".encode())

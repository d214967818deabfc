"""What a back end tells the launcher to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    argv: Sequence[str]
    cwd: str
    environment: Mapping[str, str]
    heartbeat: str | None = None
    """A file whose mtime the launcher keeps at the last moment that the command was alive."""
    limited: bool = False
    """Whether the limits on what a command may use apply."""
    seccomp: bytes = b""
    rulesets: Sequence[int] = ()
    """Descriptors of Landlock rulesets. They are closed once they have been sent."""
    new_root: str | None = None
    """An empty folder. If there is one, the command gets namespaces of its own, and a root that is built there."""
    mounts: Sequence[tuple[str, str, bool]] = ()
    """Each has a source, the place where it appears, and whether it can be written."""
    links: Mapping[str, str] = field(default_factory=dict)
    network: bool = False

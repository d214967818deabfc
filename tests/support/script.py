"""What a scripted model can do in a turn. It tests the program, and says nothing about a real model."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple = ()
    cut_off: bool = False


@dataclass(frozen=True)
class Raw:
    """An HTTP response, sent as it is."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)

    def encoded(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


HANG = object()
DROP = object()
DRIP = object()


def say(text="Done."):
    return Turn(text)


def call(tool, /, **args):
    return Turn(calls=((tool, args),))


def together(*turns):
    return Turn(calls=tuple(call for turn in turns for call in turn.calls))


def read(path, **args):
    return call("get_file_content", file_path=path, **args)


def write(path, content):
    return call("write_file", file_path=path, content=content)


def edit(path, old, new, **args):
    return call("edit_file", file_path=path, old_text=old, new_text=new, **args)


def shell(command):
    return call("run_command", command=command)


def finish(answer="Done.", **args):
    return call("finish", answer=answer, **args)


def error(status, message="synthetic", *details):
    return Raw(status, {"error": {"code": status, "message": message, "details": list(details)}})

"""The process in which `run_task` works.

Its stdin is a line of options in JSON, and then the prompt. Its stdout is the result.
"""

import gc
import json
import sys
from contextlib import ExitStack

from corral.program import prepare_process


def main() -> None:
    started = prepare_process()

    from config import load_settings
    from corral.secrets.mask import Mask
    from corral.task.config_files import read_options
    from corral.task.ending import Ending
    from corral.task.perform import perform
    from corral.task.result import Result
    from corral.task.signals import interruptible

    keys: list[str] = []
    patch = {}
    with ExitStack() as held:
        try:
            with interruptible():
                settings = load_settings(read_options(json.loads(sys.stdin.buffer.readline())))
                keys = settings.keys
                result = perform(settings, lambda event: None, held)
            if result.patch is not None:
                patch = {"patch": b"".join(result.patch).decode(errors="surrogateescape")}
        except BaseException as error:
            result = Result(Ending.of(error))
        report = Mask(keys, by_shape=False).in_json(result.as_json(started)) | patch
    json.dump(report, sys.stdout)
    gc.freeze()  # There is no point in collecting on the way out.


if __name__ == "__main__":
    main()

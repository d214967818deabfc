"""The process in which `run_task` works. Options arrive as JSON on stdin, and the result leaves as JSON on stdout."""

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

    keys: list[str] = []
    with ExitStack() as held:
        try:
            settings = load_settings(read_options(json.load(sys.stdin)))
            keys = settings.keys
            result = perform(settings, lambda event: None, held)
        except BaseException as error:
            result = Result(Ending.of(error))
        report = Mask(keys, by_shape=False).in_json(result.as_json(started))
        if result.patch is not None:
            report["patch"] = b"".join(result.patch).decode(errors="surrogateescape")
    json.dump(report, sys.stdout)
    gc.freeze()  # There is no point in collecting on the way out.


if __name__ == "__main__":
    main()

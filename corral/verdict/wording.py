"""What the model is told when its answer is not accepted."""

CHECK_FAILED = (
    "The check `{command}` fails, so the task is not done. Mend the cause, or say why you cannot. "
    "It sees nothing that you put outside the workspace.\n{report}"
)
NOTHING_CHANGED = "No file has changed so far: only a call of edit_file or write_file changes one."
EDIT_BY_CALL = (
    "The code in your reply is not in any file yet: only a call changes one. "
    "If it is your fix, put it in now with write_file or edit_file."
)
ONLY_A_PART = (
    "Not written: the file would lose {names}. Give all of the file, or use edit_file, which can also remove them."
)
CHECK_NEEDS_RUNNER_CHANGES = (
    "The check passes only with your changes to {files}, which decide how the tests are run. That does not count. "
    "Take those back and mend the code. Without them it gives:\n{report}"
)
NOT_PROVED = (
    "The check passes, but that proves nothing yet: {reason}. It needs a fix in the source, and a test that fails "
    "without that fix. Add what is missing, or call finish with done=false and say why you cannot."
)
REVISED = (
    "You have changed what a test expects. Keep that only if the task requires it, and then call finish and say why. "
    "Otherwise restore the test and mend the code. As it is, {reason}"
)

NOT_FINISHED = "[finish was not accepted, because {reason}. Look at these results, then go on or call finish again.]"
FALSELY_CHANGED = "you gave changed=true and no file has changed"
DOES_NOT_FIT = "The answer does not fit the schema: {problem}. Call finish with one that does."

QUESTION = (
    "{doubt} If work remains, make its calls now. Otherwise call finish with your whole answer, "
    "with done=false if the task is not done, and with changed to say whether you changed any file."
)
CALL_AS_TEXT = "You wrote `{claim}` as text, so nothing was run."
CLAIMS_A_CHANGE = 'You wrote "{claim}", but no file has changed.'
CLAIMS_TESTS = 'You wrote "{claim}", but no command has been run.'
ONLY_ANNOUNCES = 'You wrote "{claim}", and made no call.'
NO_CHANGE_STANDS = "You tried to make a change, and no file has changed."
LAST_COMMAND_FAILED = "Files have changed, and your last command failed ({ending})."

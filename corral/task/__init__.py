"""One run of the command: its settings, check, transcript and result; and past runs."""

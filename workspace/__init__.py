"""The guarded directory: paths, text files, secrets, the sandbox and the journal."""

"""The directory that the model works in: paths, kinds of file, secrets, and running a command."""

"""What a tool is handed: the files that the model may read and change, a shell, and the copy of a dry run."""

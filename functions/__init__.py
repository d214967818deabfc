"""The coding tools, one to a file. A tool's docstring is what the model reads."""

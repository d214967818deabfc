"""The files of a directory: paths, kinds, ignore rules, the repository, atomic writes and scratch folders."""

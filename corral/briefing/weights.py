"""The weight of each feature, as `python -m benchmarks.fit` finds them from real reports and their fixes."""

FIRST_PASS = {
    "message": 1.0,
    "words": 2.1,
    "best_words": 2.6,
    "title": 2.1,
    "path": 1.9,
    "named": 1.5,
    "quoted": 0.5,
    "size": 0.4,
}
FILES = {
    "message": 0.9,
    "title": 1.9,
    "path": 1.1,
    "named": 1.3,
    "quoted": 0.5,
    "folder": 1.0,
    "piece_name": 1.6,
    "piece_owner": 1.1,
    "words": 2.3,
}
PIECES = {
    "words": 1.2,
    "words_in_file": 1.5,
    "name": 1.1,
    "owner": 1.3,
    "symbol": 0.9,
    "named_line": 2.0,
    "starts_file": 1.1,
    "special": 0.5,
    "size": 0.6,
}
TESTS = {"words": 2.3, "title": 1.1, "path": 1.0, "named": 1.0, "mirrors": 2.0, "named_after": 2.2, "size": 0.4}

"""Fit the weights in corral/briefing/weights.py, and measure them on repositories that were left out of the fit."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.evaluation import Row
from benchmarks.retrieval import Briefed, Outcome, Projects, brief_each, fix_of, measure
from benchmarks.tables import print_table
from corral.briefing import weights
from corral.briefing.scoring import Candidate

MODELS = ("FIRST_PASS", "FILES", "PIECES", "TESTS")
PENALTY = 2.0
"""On the squares of the weights, which keeps a rare feature from being trusted too far."""
MOST_STEPS = 50

Tables = dict[str, dict[str, float]]


class Choice(NamedTuple):
    """Candidates that were ranked together."""

    model: str
    features: np.ndarray
    """A row for each candidate, and a column for each of the model's features."""
    shares: np.ndarray
    """Each one's share of the real fix. A report's add up to 1 at most, so that a large fix counts no more."""


def collect(reports: list[Row], clone: Path) -> list[Choice]:
    return [choice for briefed in brief_each(reports, clone) for choice in _choices(briefed) if choice.shares.any()]


def _choices(briefed: Briefed) -> Iterator[Choice]:
    places, tests = fix_of(briefed.report)
    ranking = briefed.briefing.ranking
    if not ranking:
        return
    for model, files in (("FIRST_PASS", ranking.matching), ("FILES", ranking.files)):
        yield _choice(model, files, [(file.name in places) / len(places) for file in files])
    for file in ranking.files:
        lines = places.get(file.name, ())
        changed = [
            any(piece.definition.start < line <= piece.definition.end for line in lines) for piece in file.pieces
        ]
        yield _choice("PIECES", file.pieces, np.divide(changed, max(sum(changed), 1) * len(places)))
    if briefed.briefing.tests and tests:
        files = briefed.briefing.tests.files
        yield _choice("TESTS", files, [(file.name in tests) / len(tests) for file in files])


def _choice(model: str, candidates: Sequence[Candidate], shares: Sequence[float]) -> Choice:
    rows = [[candidate.features[name] for name in getattr(weights, model)] for candidate in candidates]
    return Choice(model, np.array(rows, float), np.array(shares, float))


def probabilities(choice: Choice, fitted: np.ndarray) -> np.ndarray:
    scores = choice.features @ fitted
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def fit(choices: list[Choice], used: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The weights under which the real fixes are likeliest, by Newton's method. Those not `used` are 0."""
    fitted = start * used
    for _ in range(MOST_STEPS):
        gradient = PENALTY * fitted
        curvature = PENALTY * np.eye(len(fitted))
        for choice in choices:
            chances = probabilities(choice, fitted)
            deviations = (choice.features - chances @ choice.features) * used
            gradient -= choice.shares @ deviations
            curvature += choice.shares.sum() * (deviations.T * chances) @ deviations
        step = np.linalg.solve(curvature, gradient)
        longest = np.abs(step).max()
        fitted = fitted - step / max(longest, 1)
        if longest < 0.01:
            break
    return fitted


class Model:
    def __init__(self, name: str, collected: dict[str, list[Choice]]) -> None:
        self.name = name
        self.features = list(getattr(weights, name))
        self._choices = {repo: [each for each in choices if each.model == name] for repo, choices in collected.items()}
        self._fitted = np.zeros(len(self.features))
        self._fitted = self._fit()

    def table(self, left_out: str = "") -> dict[str, float]:
        return dict(zip(self.features, self._fit(left_out).round(1).tolist(), strict=True))

    def loss(self, without: str = "") -> float:
        """How surprising the real fixes are, each to the weights that the other repositories give."""
        total = 0.0
        for repo, choices in self._choices.items():
            fitted = self._fit(repo, without)
            total -= sum(choice.shares @ np.log(probabilities(choice, fitted)) for choice in choices)
        return total

    def _fit(self, left_out: str = "", without: str = "") -> np.ndarray:
        choices = [choice for repo in self._choices if repo != left_out for choice in self._choices[repo]]
        return fit(choices, np.array([name != without for name in self.features]), self._fitted)


def measure_with(reports: list[Row], clone: Path, tables: Tables) -> list[Outcome]:
    for model, table in tables.items():
        setattr(weights, model, table)
    return measure(reports, clone)


def main() -> None:
    projects = Projects("fit", __doc__)
    collected = projects.each(collect)
    models = [Model(name, collected) for name in MODELS]
    rows = []
    for model in models:
        print(f"{model.name} = {model.table()}")
        loss = model.loss()
        rows += [[model.name, name, f"{model.loss(without=name) - loss:+.1f}"] for name in model.features]
    print_table("What each feature is worth", ["model", "feature", "loss added without it"], rows)
    tables = [{model.name: model.table(left_out=repo) for model in models} for repo in collected]
    projects.print_outcomes("On repositories left out of the fit", projects.each(measure_with, tables))


if __name__ == "__main__":
    main()

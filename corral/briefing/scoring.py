"""Each candidate, a file or a part of one, is scored by a weighted sum of its features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from corral.briefing.query import Weights


@dataclass(eq=False, kw_only=True, slots=True)
class Candidate:
    matches: dict[str, int]
    """How often it has each of the task's terms and quotes."""
    features: dict[str, float] = field(default_factory=dict)
    handicap: float = 0
    probability: float = 0
    """That it is the one to change, of those that it was ranked with."""


Ranked = TypeVar("Ranked", bound=Candidate)


def rank(candidates: Sequence[Ranked], weights: Weights) -> list[Ranked]:
    """Give each its probability. Returns them with the likeliest first."""
    scores = [sum(weights[name] * each.features[name] for name in weights) - each.handicap for each in candidates]
    best = max(scores, default=0)
    odds = [math.exp(score - best) for score in scores]
    total = sum(odds)
    for candidate, its_odds in zip(candidates, odds, strict=True):
        candidate.probability = its_odds / total
    return sorted(candidates, key=lambda candidate: -candidate.probability)


def normalise(candidates: Sequence[Candidate], *features: str) -> None:
    """Scale each feature so that its largest value is 1. A long report and a short one then weigh alike."""
    for name in features:
        largest = max((candidate.features[name] for candidate in candidates), default=0) or 1
        for candidate in candidates:
            candidate.features[name] /= largest

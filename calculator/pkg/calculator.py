"""Exact arithmetic with + - * /, signs and parentheses."""

import operator
import re
from collections import deque
from fractions import Fraction

NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
TOKEN = re.compile(rf"{NUMBER.pattern}|\S")
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


class Calculator:
    def evaluate(self, expression: str) -> int | float:
        """Return the value of the expression, or raise ValueError saying what is wrong with it."""
        tokens = deque(TOKEN.findall(expression))
        if not tokens:
            raise ValueError("the expression is empty")
        try:
            value = self._expression(tokens)
            if tokens:
                raise ValueError(f"unexpected {tokens[0]!r}")
            return int(value) if value.denominator == 1 else float(value)
        except ZeroDivisionError:
            raise ValueError("division by zero") from None
        except (OverflowError, RecursionError):
            raise ValueError("the expression is too large") from None

    def _expression(self, tokens: deque[str], above: int = 0) -> Fraction:
        """Consume operands for as long as the operators between them bind tighter than `above`."""
        value = self._operand(tokens)
        while tokens and PRECEDENCE.get(tokens[0], 0) > above:
            symbol = tokens.popleft()
            value = OPERATIONS[symbol](value, self._expression(tokens, PRECEDENCE[symbol]))
        return value

    def _operand(self, tokens: deque[str]) -> Fraction:
        if not tokens:
            raise ValueError("expected a number at the end")
        token = tokens.popleft()
        if token in ("+", "-"):
            return OPERATIONS[token](Fraction(0), self._operand(tokens))
        if token == "(":
            value = self._expression(tokens)
            if not tokens or tokens.popleft() != ")":
                raise ValueError("missing ')'")
            return value
        if not NUMBER.fullmatch(token):
            raise ValueError(f"expected a number, not {token!r}")
        return Fraction(token)

"""The built-in calculator: arithmetic that runs no code and never takes long."""

import ast
import math
import operator
from typing import Any

LONGEST_EXPRESSION = 1000
MOST_DIGITS = 4000
MATH_FUNCTIONS = (
    "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh "
    "degrees radians hypot floor ceil trunc fabs gcd lcm"
)
GRAMMAR = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, ast.operator, ast.unaryop)


def calculator(expression: str) -> str:
    """Evaluate arithmetic: + - * / // % **, pi, e, and functions such as sqrt, log, sin and round.

    Args:
        expression: For example "sqrt(144) + 10".
    """
    from simpleeval import InvalidExpression, SimpleEval

    if len(expression) > LONGEST_EXPRESSION:
        raise ValueError(f"The expression is longer than {LONGEST_EXPRESSION} characters.")
    evaluator = SimpleEval(OPERATORS, FUNCTIONS, {"pi": math.pi, "e": math.e, "tau": math.tau})
    try:
        if not all(map(_is_arithmetic, ast.walk(ast.parse(expression.strip(), mode="eval")))):
            raise ValueError("only numbers, operators and maths functions are allowed")
        value = evaluator.eval(expression)
        if callable(value):
            raise ValueError("a function needs arguments")
        return str(value)
    except (ArithmeticError, InvalidExpression, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot calculate that: {error}") from None


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    return isinstance(node, GRAMMAR)


def _refuse_if_huge(digits: float) -> None:
    if digits > MOST_DIGITS:
        raise OverflowError(f"the number is too large (over {MOST_DIGITS} digits)")


def _power(base: float, exponent: float) -> Any:
    _refuse_if_huge(exponent * math.log10(abs(base) or 1))
    return base**exponent


def _factorial(number: int) -> int:
    _refuse_if_huge(math.lgamma(max(number, 0) + 1) / math.log(10))
    return math.factorial(number)


def _round(number: float, places: int | None = None) -> float:
    _refuse_if_huge(abs(places or 0))
    return round(number, places)


OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS = {name: getattr(math, name) for name in MATH_FUNCTIONS.split()} | {
    "abs": abs,
    "factorial": _factorial,
    "max": max,
    "min": min,
    "pow": _power,
    "round": _round,
}

"""Show a calculation as one line of JSON."""

import json


def render(expression: str, result: int | float) -> str:
    return json.dumps({"expression": expression, "result": result})

import unittest

from pkg.calculator import Calculator
from pkg.render import render

evaluate = Calculator().evaluate


class CalculatorTest(unittest.TestCase):
    def test_each_operator(self):
        self.assertEqual([evaluate(f"6 {symbol} 4") for symbol in "+-*/"], [10, 2, 24, 1.5])

    def test_multiplication_comes_before_addition(self):
        self.assertEqual(evaluate("3 + 7 * 2"), 17)

    def test_equal_precedence_goes_left_to_right(self):
        self.assertEqual(evaluate("10 - 4 - 3"), 3)
        self.assertEqual(evaluate("8 / 4 / 2"), 1)

    def test_parentheses_and_signs(self):
        self.assertEqual(evaluate("-(3+7)*-2"), 20)

    def test_decimals_are_exact(self):
        self.assertEqual(evaluate("0.1 + 0.2"), 0.3)

    def test_errors_name_the_cause(self):
        causes = {"": "empty", "1 / 0": "zero", "(1": "missing", "1 +": "end", "1 2": "'2'", "x": "'x'"}
        for expression, cause in causes.items():
            with self.subTest(expression), self.assertRaisesRegex(ValueError, cause):
                evaluate(expression)

    def test_render(self):
        self.assertEqual(render("3 + 5", 8), '{"expression": "3 + 5", "result": 8}')


if __name__ == "__main__":
    unittest.main()

"""The small arithmetic language inside formulas and hypotheses. It is parsed, never `eval`ed."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..errors import DataError, FormulaError, choices, listing, quoted

MAX_LENGTH = 20_000
MAX_DEPTH = 100

_NAME_CHARACTER = r"(?:[\w.]|[^\x00-\x7f\s])"
TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)`
    | (?P<string>"[^"]*"|'[^']*')
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?!{_NAME_CHARACTER})
    | (?P<name>{_NAME_CHARACTER}+)
    | (?P<symbol>\*\*|[<>=!]=|\S)""",
    re.VERBOSE,
)

_SPELLINGS = {"^": "**", "&": "and", "|": "or", "!": "not"}
_SYMBOLS = {*"+-*/()[],<>=", "**", "<=", ">=", "==", "!=", "and", "or", "not"}
_BOOLEANS = {"True": True, "TRUE": True, "False": False, "FALSE": False}

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "logit": special.logit,
    "inv_logit": special.expit,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "floor": np.floor,
    "ceil": np.ceil,
}
type _Side = tuple[ast.expr, Any]

_SUMMARIES = {"mean", "median", "std", "sd", "var", "min", "max", "sum"}


def tokens(text: object) -> list[re.Match[str]]:
    if not isinstance(text, str):
        raise FormulaError(f"Expected text such as 'y ~ x' or 'a > b', not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"The text has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
            "Use shorter names, or fewer."
        )
    return list(TOKEN.finditer(text))


def parse(text: str, functions: Collection[str]) -> ast.expr:
    """A syntax tree with only names, constants, arithmetic, comparisons and `functions`.

    Python's parser sees placeholders alone, so a name may hold dots, spaces or a keyword.
    """
    leaves: dict[str, ast.expr] = {}
    words = []
    for token in tokens(text):
        word = _SPELLINGS.get(token[0], token[0])
        if word in _SYMBOLS:
            words.append(word)
        elif token["symbol"]:
            raise _unreadable(text, f"{word!r} is not allowed here")
        else:
            words.append(f"_{len(leaves)}")
            leaves[words[-1]] = _leaf(token)
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep() from None
        raise _unreadable(text, "it is not a complete expression") from None
    return _Restorer(text, leaves, functions).restore(tree, 0)


def _unreadable(text: str, reason: str) -> FormulaError:
    return FormulaError(
        f"Cannot read {quoted(text.strip())}: {reason}. Use names, numbers, arithmetic and the "
        "listed functions, and put a name that has spaces or punctuation in `backticks`."
    )


def _too_deep() -> FormulaError:
    return FormulaError(
        f"An expression may be {MAX_DEPTH} operations deep at most. Nest fewer brackets, and "
        "write a long sum in parts, as in (a + b) + (c + d)."
    )


def _leaf(token: re.Match[str]) -> ast.expr:
    if token["string"]:
        return ast.Constant(token["string"][1:-1])
    if number := token["number"]:
        return ast.Constant(int(number) if number.isdigit() and len(number) < 19 else float(number))
    if token["name"] in _BOOLEANS:
        return ast.Constant(_BOOLEANS[token["name"]])
    return ast.Name(token["quoted"] or token["name"], ast.Load())


class _Restorer:
    """Rebuilds a tree from the allowed kinds of node, with the user's words put back."""

    def __init__(self, text: str, leaves: dict[str, ast.expr], functions: Collection[str]) -> None:
        self.text, self.leaves, self.functions = text, leaves, functions

    def restore(self, node: ast.expr, depth: int) -> ast.expr:
        if depth > MAX_DEPTH:
            raise _too_deep()

        def inner(child: ast.expr) -> ast.expr:
            return self.restore(child, depth + 1)

        match node:
            case ast.Name(placeholder):
                return self.leaves[placeholder]
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return ast.BinOp(inner(left), operator, inner(right))
            case ast.UnaryOp(operator, operand):
                return ast.UnaryOp(operator, inner(operand))
            case ast.BoolOp(operator, values):
                return ast.BoolOp(operator, [inner(value) for value in values])
            case ast.Compare(left, operators, others):
                return ast.Compare(inner(left), operators, [inner(other) for other in others])
            case ast.List(items) | ast.Tuple(items):
                return ast.List([inner(item) for item in items], ast.Load())
            case ast.Call(ast.Name(placeholder), args, keywords):
                function = ast.Name(self._function(placeholder), ast.Load())
                options = [ast.keyword(self._name(k.arg), inner(k.value)) for k in keywords]
                return ast.Call(function, [inner(arg) for arg in args], options)
        raise _unreadable(self.text, "it is not plain arithmetic")

    def _name(self, placeholder: str | None) -> str:
        leaf = self.leaves.get(placeholder or "")
        if not isinstance(leaf, ast.Name):
            raise _unreadable(self.text, "it is not plain arithmetic")
        return leaf.id

    def _function(self, placeholder: str) -> str:
        name = self._name(placeholder)
        if name.removeprefix("np.") in self.functions:
            return name
        if "center" in self.functions and name.rpartition(".")[2] in _SUMMARIES:
            raise FormulaError(
                f"{name}() in {quoted(self.text)} would change with the rows that it is given, "
                "so predictions for new data would be wrong. Use center(x) or scale(x), which "
                "remember their values, or compute a column first."
            )
        raise FormulaError(
            f"Unknown function {quoted(name)} in {quoted(self.text)}. "
            + choices(name, sorted(self.functions), "functions", most=50)
        )


def function_of(node: ast.expr) -> str | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id.removeprefix("np.")
    return None


def label_of(node: ast.expr) -> str:
    """The expression as people read it: evenly spaced, without backticks."""
    return ast.unparse(node)


def key_of(node: ast.expr) -> str:
    """Text that two expressions share only if they are the same."""
    return ast.dump(node, annotate_fields=False)


def names_in(node: ast.AST) -> Iterator[str]:
    """The variables that an expression reads. A function's name is not one."""
    if isinstance(node, ast.Name):
        yield node.id
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    for child in children:
        yield from names_in(child)


def literal(node: ast.expr) -> Any:
    """The value of an option: a number, a label, a boolean or a list of those."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise FormulaError(
            f"{label_of(node)!r} must be a number, a quoted label, True, False or a [list]."
        ) from None


class Evaluator:
    """Computes expressions on arrays. `lookup` gives the values of a name."""

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self.lookup = lookup

    def value(self, node: ast.expr) -> Any:
        with np.errstate(all="ignore"):  # callers report what is not finite, by row
            match node:
                case ast.Name(name):
                    return self.lookup(name)
                case ast.Constant(constant):
                    return constant
                case ast.BinOp(left, operator, right):
                    return _ARITHMETIC[type(operator)](self.number(left), self.number(right))
                case ast.UnaryOp(ast.Not(), operand):
                    return np.logical_not(self.number(operand))
                case ast.UnaryOp(operator, operand):
                    return _ARITHMETIC[type(operator)](self.number(operand))
                case ast.BoolOp(operator, values):
                    join = np.logical_and if isinstance(operator, ast.And) else np.logical_or
                    return reduce(join, map(self.number, values))
                case ast.Compare(left, operators, others):
                    sides = [(side, self.value(side)) for side in (left, *others)]
                    steps = map(self._compare, sides, operators, sides[1:])
                    return reduce(np.logical_and, steps)
                case ast.Call():
                    return self.call(node)
        raise FormulaError(f"The list {label_of(node)} cannot be used as a value.")

    def number(self, node: ast.expr) -> Any:
        return self.as_number(node, self.value(node))

    def as_number(self, node: ast.expr, value: Any) -> Any:
        if isinstance(value, str):
            raise FormulaError(f"The label {value!r} is not a number. Quote names in `backticks`.")
        if isinstance(value, pd.Categorical):
            is_number = pd.notna(pd.to_numeric(value.categories.to_numpy(), errors="coerce"))
            words_first = value.categories[np.argsort(is_number, stable=True)].tolist()
            raise DataError(
                f"{label_of(node)!r} holds labels ({listing(words_first, 5)}) where "
                "numbers are needed. Convert the column to numbers."
            )
        if np.ndim(value) > 1:
            raise FormulaError(f"{label_of(node)} has several columns, so it must stand alone.")
        number = np.asarray(value, dtype=float)
        if not isinstance(node, ast.Name):
            self.check(node, number)
        return number

    def check(self, node: ast.expr, values: Any) -> None:
        """Refuse a step that is not finite, before a comparison or a division can hide it."""
        if not np.isfinite(values).all():
            raise FormulaError(f"{label_of(node)} is infinite or undefined for some values.")

    def check_label(self, node: ast.expr, values: Any, label: Any) -> None:
        """Where `values` are compared with `label`. Only rows of data have labels to check."""

    def call(self, node: ast.Call) -> Any:
        return ELEMENTWISE[str(function_of(node))](self.number(only_argument(node)))

    def _compare(self, left: _Side, operator: ast.cmpop, right: _Side) -> Any:
        compare = _COMPARISONS[type(operator)]
        values = left[1], right[1]
        has_labels = any(isinstance(value, pd.Categorical) for value in values)
        if has_labels and isinstance(operator, ast.Eq | ast.NotEq):
            self.check_label(*left, right[1])
            self.check_label(*right, left[1])
            return compare(*(np.asarray(value, dtype=object) for value in values))
        return compare(self.as_number(*left), self.as_number(*right))


def only_argument(call: ast.Call) -> ast.expr:
    if len(call.args) != 1 or call.keywords:
        raise FormulaError(f"{function_of(call)}() takes one argument, unlike {label_of(call)}.")
    return call.args[0]

"""--tick-limit: counting loop iterations and calls of the code's own functions."""

import ast
import builtins
from typing import Optional

# In builtins, where a function finds it whichever call defined it.
TICK = "__sandtrap_tick__"


class TickLimitExceeded(BaseException):
    __module__ = "builtins"  # So that a traceback gives the bare name.


class Counter:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.ticks = 0
        self.exceeded: Optional[TickLimitExceeded] = None
        setattr(builtins, TICK, self.tick)

    def tick(self, cost: int) -> bool:
        if self.exceeded is None and self.ticks + cost > self.limit:
            self.exceeded = TickLimitExceeded(f"more than {self.limit} ticks")
        if self.exceeded is not None:
            raise self.exceeded
        self.ticks += cost
        return True

    def stop(self) -> None:
        count_nothing()


def count_nothing() -> None:
    setattr(builtins, TICK, lambda cost: True)


def tick(place: ast.AST, cost: int = 1) -> ast.expr:
    call = ast.Call(ast.Name(TICK, ast.Load()), [ast.Constant(cost)], [])
    return on_first_line(call, place)


def tick_statement(place: ast.AST, cost: int = 1) -> ast.stmt:
    return ast.copy_location(ast.Expr(call := tick(place, cost)), call)


def on_first_line(node: ast.expr, place: ast.AST) -> ast.expr:
    """Without columns, which a traceback would underline."""
    node.lineno = node.end_lineno = getattr(place, "lineno", 1)
    node.col_offset = node.end_col_offset = -1
    return node


class Ticker(ast.NodeTransformer):
    """A tick that costs nothing follows every place that could have swallowed the limit."""

    def visit(self, node: ast.AST) -> object:
        self.generic_visit(node)
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            node.body.insert(0, tick_statement(node))
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            node.body.insert(ast.get_docstring(node) is not None, tick_statement(node))
        elif isinstance(node, ast.Lambda):
            node.body = ast.BoolOp(ast.And(), [tick(node), node.body])
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, tick(node.target))
        elif isinstance(node, ast.ExceptHandler):
            node.body.insert(0, tick_statement(node, 0))
        elif isinstance(node, (ast.With, ast.AsyncWith)) or hasattr(node, "finalbody"):
            return [node, tick_statement(node, 0)]
        return node


def add_ticks(tree: ast.Module) -> ast.Module:
    Ticker().visit(tree)
    return ast.fix_missing_locations(tree)

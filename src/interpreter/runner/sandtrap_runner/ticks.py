"""--tick-limit: making each loop iteration and each call of the code's own functions a tick."""

import ast

from .counting import TICK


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
            if last_words := getattr(node, "finalbody", None):
                last_words.insert(0, tick_statement(last_words[0], 0))
            return [node, tick_statement(node, 0)]
        return node


def add_ticks(tree: ast.Module) -> ast.Module:
    Ticker().visit(tree)
    return ast.fix_missing_locations(tree)

"""The code's syntax tree, with whatever the call asks to have added or checked."""

import _ast

from . import ALLOW_TOP_LEVEL_AWAIT, VALUE
from .request import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .counting import Counter


def rewritten(
    source: bytes, filename: str, request: Request
) -> "tuple[_ast.Module, Counter | None]":
    tree = compile(source, filename, "exec", _ast.PyCF_ONLY_AST | ALLOW_TOP_LEVEL_AWAIT)
    if request.allowed_imports:
        from .restrictions import check

        check(tree, filename, request.allowed_imports)
    if request.wants_report:
        keep_last_value(tree)
    if not request.tick_limit:
        return tree, None
    from .counting import Counter
    from .ticks import add_ticks

    return add_ticks(tree), Counter(request.tick_limit)


def keep_last_value(tree: _ast.Module) -> None:
    if tree.body and isinstance(last := tree.body[-1], _ast.Expr):
        place = {name: getattr(last, name) for name in last._attributes}
        target = _ast.Name(VALUE, _ast.Store(), **place)
        tree.body[-1] = _ast.Assign([target], last.value, **place)

"""Let threads take turns, because Arb and mpmath each have one precision for the whole process.

One lock guards both. ``precision`` takes it, and so does a function marked ``@in_turn``. Mark a public
function if it uses balls outside ``precision``, or mpmath, or SymPy, which sets mpmath's precision unasked.

Three rules keep the lock from deadlock. Whoever waits for other threads, or calls a ``progress`` callback,
is ``out_of_turn``. No generator yields within a turn. A property that takes a turn is cached with the
``cached_property`` below, since that of Python 3.11 holds a second lock.
"""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

_Callable = TypeVar("_Callable", bound=Callable[..., Any])
_T = TypeVar("_T")
# The module and the name of each context. One that is not imported yet starts with the bits of a float.
_CONTEXTS = (("flint", "ctx"), ("mpmath", "mp"))
_FIRST_BITS = 53


def _contexts() -> list[Any]:
    return [getattr(sys.modules.get(module), name, None) for module, name in _CONTEXTS]


def _precisions() -> list[int]:
    return [_FIRST_BITS if context is None else context.prec for context in _contexts()]


def _restore(precisions: list[int]) -> None:
    for context, bits in zip(_contexts(), precisions, strict=True):
        if context is not None and context.prec != bits:
            context.prec = bits


class _Thread(threading.local):
    """The precisions that this thread found when its turn began. None while it has no turn."""

    found: list[int] | None = None


_THREAD = _Thread()
# An RLock knows its owner, so a thread that Ctrl-C stops cannot release another's turn.
_lock = threading.RLock()


def _take() -> None:
    _lock.acquire()
    _THREAD.found = _precisions()


def _give_back() -> None:
    found, _THREAD.found = _THREAD.found, None
    try:
        if found is not None:
            _restore(found)
    finally:
        # Ctrl-C just before an earlier release leaves that hold behind. So all of this thread's go.
        with suppress(RuntimeError):
            while True:
                _lock.release()


def has_turn() -> bool:
    """Whether this thread is within a turn."""
    return _THREAD.found is not None


@contextmanager
def turn() -> Iterator[None]:
    """Keep other threads out of the block, and leave the precisions as they were. Turns may nest."""
    if has_turn():
        yield
        return
    try:
        _take()
        yield
    finally:
        _give_back()


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Let other threads in during the block, which runs at the caller's precisions."""
    if _THREAD.found is None:
        _give_back()  # a hold that Ctrl-C left behind
        yield
        return
    working = _precisions()
    try:
        _give_back()
        yield
    finally:
        _take()
        _restore(working)


def in_turn(target: _Callable) -> _Callable:
    """Run a function, or each step of a generator, within a turn, and its ``progress`` callback outside.

    On a class, do so for its constructor and for the public methods and properties that it defines.
    """
    if not isinstance(target, type):
        return cast("_Callable", _turn_taking(target))
    for name, member in list(vars(target).items()):
        if name.startswith("_") and name not in ("__init__", "__call__"):
            continue
        if isinstance(member, property) and member.fget is not None:
            setattr(target, name, member.getter(_turn_taking(member.fget)))
        elif isinstance(member, staticmethod | classmethod):
            setattr(target, name, type(member)(_turn_taking(member.__func__)))
        elif inspect.isfunction(member):
            setattr(target, name, _turn_taking(member))
    return cast("_Callable", target)


def _turn_taking(function: Callable[..., Any]) -> Callable[..., Any]:
    code = inspect.unwrap(function).__code__
    positional = code.co_varnames[: code.co_argcount]
    place = positional.index("progress") if "progress" in positional else sys.maxsize

    @functools.wraps(function)
    def called(*arguments: Any, **options: Any) -> Any:
        if callable(options.get("progress")):
            options["progress"] = out_of_turn()(options["progress"])
        elif place < len(arguments) and callable(arguments[place]):
            arguments = (*arguments[:place], out_of_turn()(arguments[place]), *arguments[place + 1 :])
        with turn():
            result = function(*arguments, **options)
        return _in_steps(result) if inspect.isgenerator(result) else result

    return called


def _in_steps(items: Iterator[_T]) -> Iterator[_T]:
    while True:
        with turn():
            step = list(islice(items, 1))
        if not step:
            return
        yield step[0]


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """A property that is computed once, within a turn."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            known = instance.__dict__
            with nullcontext() if has_turn() else turn():
                if self.attrname not in known:
                    known[self.attrname] = self.func(instance)
                return known[self.attrname]


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()
    if _THREAD.found is not None:
        _lock.acquire()


if hasattr(os, "register_at_fork"):
    # A fork waits for its turn, so that the child inherits no other thread's precision or half-done work.
    os.register_at_fork(
        before=lambda: _lock.acquire(), after_in_parent=lambda: _lock.release(), after_in_child=_renew_lock
    )

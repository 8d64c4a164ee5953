"""What keeps a public object's internal names out of Tab completion and `help`."""

from abc import ABCMeta


class _PublicClass(ABCMeta):
    """IPython's simple completer lists the names of an object's class beside the object's own."""

    _internal: tuple[str, ...]

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if name not in cls._internal]


class Public(metaclass=_PublicClass):
    """An object that users hold. The names in `_internal` serve nbreg's other layers."""

    _internal: tuple[str, ...] = ("report",)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._internal]

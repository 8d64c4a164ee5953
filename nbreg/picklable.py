"""What the objects that users hold share so that they can be pickled and copied."""

from typing import Any, Self


class Picklable:
    """A value that never changes, and that pickles as a call of `nbreg.restore` on plain data."""

    def __reduce__(self) -> tuple[Any, ...]:
        from nbreg.pickling.records import record_of, restore

        return restore, (record_of(self),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

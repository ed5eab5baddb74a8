"""How a pipeline's steps are run: directly on threads here, or as Prefect tasks in a flow."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from nextclose.parallel import cores, in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    """Runs steps, which are plain functions.

    `map` and `submit` may give futures in place of results. A later step takes those, singly or as
    the list that `map` gave, and receives their values. Anything else must ask for the `result`.
    """

    @property
    def slots(self) -> int:
        """How many steps can run at once."""

    def map(self, step: Callable[..., Result], items: Sequence[Any], *shared: Any) -> list[Result]:
        """Run `step(item, *shared)` for each item, side by side.

        If the items are groups, as from `split`, a flow shows how far the steps have got in them.
        """

    def submit(self, step: Callable[..., Result], *arguments: Any) -> Result:
        """Run `step(*arguments)` once."""

    def result(self, future: Result) -> Result:
        """Wait for what `submit` or `map` gave. A step's error is raised here at the latest."""


class Threads:
    """A runner that needs no Prefect: each step runs at once, with a thread for each core."""

    @property
    def slots(self) -> int:
        return cores()

    def map(self, step: Callable[..., Result], items: Sequence[Any], *shared: Any) -> list[Result]:
        return in_parallel(lambda item: step(item, *shared), items)

    def submit(self, step: Callable[..., Result], *arguments: Any) -> Result:
        return step(*arguments)

    def result(self, future: Result) -> Result:
        return future


def split(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """The items in order, as at most `most` even groups."""
    count = min(most, len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]

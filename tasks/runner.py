"""Runs the pipeline's steps as Prefect tasks, on threads or on the settings' Dask cluster."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from prefect import Flow, State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture, resolve_futures_to_states
from prefect.states import Completed
from prefect.task_runners import TaskRunner
from prefect.utilities.annotations import quote
from prefect.utilities.engine import link_state_to_flow_run_result

from nextclose.config import Config
from nextclose.errors import InputError
from nextclose.meters import Counted, Meter
from nextclose.parallel import cores, thread_pools

if TYPE_CHECKING:
    from nextclose.tasks.dask_cluster import Cluster

R = TypeVar("R")
Future = PrefectFuture[Any] | State[Any]  # Dask's tasks are awaited at once, and give their states

# The store decides what is up to date, so Prefect neither hashes inputs nor keeps results.
UNCACHED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}

_connect: ContextVar["Callable[[], Cluster] | None"] = ContextVar("connect", default=None)
_handed: ContextVar[Any] = ContextVar("handed", default=None)


class _Sealed:
    """A step's argument or result, which neither Prefect nor Dask can search or hash."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __dask_tokenize__(self) -> int:
        return id(self)


class Tasks:
    """The `Runner` of a flow. Each step is a task, and its futures are the graph's edges.

    A step that takes no future is joined to what the flow waited for last. Only mapped steps go
    to Dask, so any other may write to the store's manifest. Those that stay here share a meter,
    from one wait to the next.
    """

    def __init__(self, threads: TaskRunner[Any], connect: "Callable[[], Cluster] | None") -> None:
        self._threads, self._connect = threads, connect
        self._pending: list[Future] = []
        self._taken: set[Future] = set()  # those that are another step's input
        self._awaited: list[Any] = []
        self._meter: Meter | None = None

    @property
    def slots(self) -> int:
        return self._connect().slots if self._connect else cores()

    def map(self, step: Callable[..., Any], items: Sequence[Any], *shared: Any) -> list[Any]:
        if not (count := len(items)):
            return []
        inputs, wait_for = self._inputs([[item, *shared] for item in items])
        parts = [f" {number + 1} of {count}" if count > 1 else "" for number in range(count)]
        runner: Any = self._threads
        if self._connect:
            self.wait()  # a thread's future cannot travel, but its state can
            runner, inputs = self._connect(), resolve_futures_to_states(inputs)
        elif isinstance(items[0], Sequence):
            step = self._metered(step, sum(map(len, items)))
        futures = [*runner.map(_as_task(step), {"inputs": inputs, "part": parts}, wait_for)]
        self._pending += futures
        return futures

    def submit(self, step: Callable[..., Any], *arguments: Any) -> Any:
        (inputs,), wait_for = self._inputs([arguments])
        future = self._threads.submit(_as_task(step), {"inputs": inputs, "part": ""}, wait_for)
        self._pending.append(future)
        return future

    def result(self, future: R) -> R:
        self.wait()
        return _unseal(_seal(future))  # type: ignore[no-any-return]

    def call(self, work: Task[..., R], *arguments: Any) -> R:
        """Run a task on the flow's own thread, where Ctrl-C reaches it."""
        return self._now(work, *map(quote, arguments))  # type: ignore[no-any-return]

    def subflow(self, flow: Flow[..., R | State[R]], hand: Any = None, **parameters: Any) -> R:
        """Run a subflow. It gets `hand` from `handed()`, since parameters must be small JSON."""
        token = _handed.set(hand)
        try:
            return self._now(flow, **parameters)  # type: ignore[no-any-return]
        finally:
            _handed.reset(token)

    def wait(self) -> None:
        """Wait for every step so far, and raise the error of the first that failed."""
        pending, taken, self._pending, self._taken = self._pending, self._taken, [], set()
        try:
            for future in pending:
                future.result()
        finally:
            self.close_meter()
        ends: Any = resolve_futures_to_states([each for each in pending if each not in taken])
        self._awaited = [*map(_edge_from, ends)] or self._awaited

    def close_meter(self) -> None:
        if meter := self._meter:
            self._meter = None
            meter.close()

    def _metered(self, step: Callable[..., Any], count: int) -> Callable[..., Any]:
        """The step for a group of items, with each of all `count` advancing the meter."""
        meter = self._meter = self._meter or Meter("", 0)
        meter.total += (effort := vars(step).get("effort", 1))
        advance = partial(meter.advance, effort / count, " ".join(_words(step)).capitalize())
        return wraps(step)(lambda group, *shared: step(Counted(group, advance), *shared))

    def _now(self, work: Any, *arguments: Any, **parameters: Any) -> Any:
        self.wait()
        state = work(*arguments, **parameters, wait_for=self._awaited, return_state=True)
        self._awaited = [_edge_from(state, isinstance(work, Flow))]
        return state.result()

    def _inputs(self, calls: Sequence[Sequence[Any]]) -> tuple[Any, Any]:
        """Each call's sealed arguments, and what the calls must wait for besides those."""
        futures = {each for call in calls for argument in call for each in _futures(argument)}
        self._taken |= futures
        return [[*map(_seal, call)] for call in calls], None if futures else self._awaited


def handed() -> Any:
    """What the parent gave this flow in `Tasks.subflow`, or else None."""
    return _handed.get()


@contextmanager
def flow_runner(project: Config | None = None) -> Iterator[Tasks]:
    """The runner of the current flow's steps. No task outlasts the block, however that ends.

    It uses the flow's task runner, and the project's Dask cluster if it has one.
    """
    context = FlowRunContext.get()
    assert context, "only a flow can run tasks"
    with (
        _cluster(project) as connect,
        thread_pools().limit(limits=1, user_api="blas"),
        context.task_runner.duplicate() as threads,  # whose exit drops or awaits each task
    ):
        run = Tasks(threads, connect)
        try:
            yield run
            run.wait()
        finally:
            run.close_meter()


@contextmanager
def _cluster(project: Config | None) -> Iterator["Callable[[], Cluster] | None"]:
    """A function that connects to the project's cluster, once for a flow and its subflows."""
    if not (project and (settings := project.dask)):
        yield None
        return
    if not find_spec("prefect_dask"):
        raise InputError(f"{project.path}: [dask] needs a package. Run: pip install prefect-dask")
    from nextclose.tasks.dask_cluster import connect

    with ExitStack() as stack:
        once = _connect.get() or cache(
            lambda: stack.enter_context(connect(settings, project.store.resolve()))
        )
        stack.callback(_connect.reset, _connect.set(once))
        yield once


def _as_task(step: Callable[..., Any]) -> Task[..., Any]:
    """The step as a task, whose runs have names such as "extract features 1 of 2"."""

    def sealed(inputs: list[Any], part: str) -> _Sealed:
        return _Sealed(step(*map(_unseal, inputs)))

    vars(sealed)["__signature__"] = inspect.signature(sealed)
    name, run_name = "-".join(_words(step)), " ".join(_words(step)) + "{part}"
    return task(name=name, task_run_name=run_name, **UNCACHED)(wraps(step)(sealed))


def _words(step: Callable[..., Any]) -> list[str]:
    return getattr(step, "__name__", "step").strip("_<>").split("_")


def _futures(argument: Any) -> list[Future]:
    """The futures in an argument, which is one, or a list of them, or a plain value."""
    items = argument if isinstance(argument, list | tuple) else [argument]
    return [item for item in items if isinstance(item, PrefectFuture | State)]


def _seal(argument: Any) -> Any:
    """Hide all of an argument from Prefect, except its futures."""
    if isinstance(argument, PrefectFuture | State):
        return argument
    return [*map(_seal, argument)] if _futures(argument) else _Sealed(argument)


def _unseal(argument: Any) -> Any:
    if isinstance(argument, PrefectFuture | State):
        argument = argument.result()
    return [*map(_unseal, argument)] if isinstance(argument, list) else argument.value


def _edge_from(state: State[Any], is_subflow: bool = False) -> Any:
    """A finished run's stand-in for `wait_for`, without the result that Prefect would search."""
    if not is_subflow:
        return Completed(data=True, state_details=state.state_details)
    # The graph has an edge from a subflow only if Prefect takes the input for that one's result.
    link_state_to_flow_run_result(state, marker := _Sealed(None))
    return marker

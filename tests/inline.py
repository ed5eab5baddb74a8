"""Flows without a Prefect run for each task and subflow, which is most of a small flow's time."""

from prefect import State

from nextclose.pipeline.runner import Threads
from nextclose.tasks.runner import Tasks


class Inline(Threads, Tasks):
    """Calls the function of each step, task and subflow."""

    def _now(self, work, *arguments, **parameters):
        given = work.fn(*(each.unquote() for each in arguments), **parameters)
        return given.data if isinstance(given, State) else given


def inline_steps(monkeypatch):
    """For tests of what many flows store. The outermost flow still runs on the real server."""
    monkeypatch.setattr("nextclose.tasks.runner.Tasks", Inline)
    monkeypatch.setattr("nextclose.tasks.artifacts.chart_artifact", lambda *args: None)

"""Prefect's fixed cost: a process that runs a flow with nothing in it."""

from nextclose.tasks.runtime import call_flow, flow


@flow
def empty() -> None:
    pass


if __name__ == "__main__":
    call_flow(empty)

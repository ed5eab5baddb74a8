"""The scheduled flow as a process, in the working folder's project: `-m benchmarks.evening DAY`."""

import sys
from datetime import date

from nextclose.flows.evening import evening
from nextclose.tasks.runtime import call_flow

if __name__ == "__main__":
    call_flow(evening, as_of=date.fromisoformat(sys.argv[1]))

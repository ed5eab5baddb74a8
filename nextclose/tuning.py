"""Settings for the processes that nextclose has to itself. A user's program keeps its own."""

import atexit
import ctypes
import gc
import sys
from functools import cache

# For glibc's mallopt. By default it returns each batch's arrays to the system, which then has to
# clear every page again for the next batch.
_ALLOCATOR = {
    -1: 1 << 30,  # M_TRIM_THRESHOLD: bytes of freed memory to keep
    -3: 32 << 20,  # M_MMAP_THRESHOLD: the largest array that may use them
}


@cache
def tune_process() -> None:
    """Spend less time on collecting garbage, and on getting memory from the system."""
    gc.set_threshold(100_000)  # else a tenth of a short command goes on scanning what was imported
    atexit.register(gc.freeze)  # and half a second on scanning it again at the end
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _ALLOCATOR.items():
            mallopt(option, value)

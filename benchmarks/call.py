"""`python -m benchmarks.call RESULT MODULE:FUNCTION ARGUMENT...` calls it and saves its result."""

import pickle
import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    result, function, *arguments = sys.argv[1:]
    Path(result).write_bytes(pickle.dumps(pkgutil.resolve_name(function)(*arguments)))

"""The report beside training, in time and size, for hundreds of symbols and for thousands.

Run as `python -m benchmarks.report [SYMBOLS...]`.
"""

import os
import shutil
import sys
import tempfile
import timeit
from collections.abc import Sequence
from pathlib import Path

from benchmarks.reading import DAYS, write_bars
from nextclose.flows.ingest import ingest
from nextclose.flows.predict import predict
from nextclose.flows.train import train
from nextclose.gathering.outlook import gather_outlook, write_outlook
from nextclose.storage.store import Store
from nextclose.tasks.runtime import call_flow

SIZES = (240, 2_400)


def measure(folder: Path, symbols: int) -> str:
    where = {"store": str(folder / "store"), "config": os.devnull}
    write_bars(folder / "bars.csv", symbols * DAYS)
    call_flow(ingest, files=[str(folder / "bars.csv")], calendar="24/5", **where)
    training = timeit.timeit(lambda: call_flow(train, **where), number=1)
    call_flow(predict, **where)
    store, file = Store.open(where["store"]), folder / "report.html"

    def write() -> None:
        file.unlink(missing_ok=True)
        write_outlook(store, gather_outlook(store, "default", keep=True), file)

    for kept in store.root.glob("walks/*/margins"):
        shutil.rmtree(kept)
    first, *later = timeit.repeat(write, number=1, repeat=4)
    return (
        f"{symbols:>6,} symbols: training {training:.2f} s, a model's first report {first:.2f} s, "
        f"later ones {min(later):.2f} s; {file.stat().st_size / 1e6:.1f} MB "
        "(targets: less time than training, and under 15 MB)"
    )


def main(sizes: Sequence[int] = SIZES) -> None:
    for symbols in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), symbols))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)

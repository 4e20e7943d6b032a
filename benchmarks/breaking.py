"""Kill commands at random moments, and fill their disk. Each rerun must equal a run that was left alone.

python benchmarks/breaking.py [--kills 50] [--full-disks 18] [--jobs import crawl ...] [--seed 0]

As root the disk is a tmpfs that really fills up. For another user, a limit on the size of files stands in.
"""

import argparse
import os
import random
import sys
import tempfile
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.breaking.harness import Bench, SmallDisk
from tests.sites import Site

JOBS = ["crawl", "import", "rebuild", "remove", "release", "train"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--full-disks", type=int, default=18)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, failures = random.Random(options.seed), 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(folder, stack.enter_context(Site()), rows=1600, pages=100)
        disk = stack.enter_context(SmallDisk(folder / "disk")) if options.full_disks and os.geteuid() == 0 else None
        trials = [
            (f"kill {name}, {'parent alone' if alone else 'whole group'}", bench.kill, (name, chance.random(), alone))
            for name in islice(cycle(options.jobs), options.kills)
            for alone in [chance.random() < 0.5]
        ]
        trials += [
            (f"full disk in {name}", bench.fill_disk, (name, chance.random() ** 3, disk))
            for name in islice(cycle(options.jobs), options.full_disks)
        ]
        for label, trial, arguments in trials:
            try:
                print(f"ok      {label}: {trial(*arguments)}", flush=True)
            except AssertionError as error:
                failures += 1
                print(f"FAILED  {label} at {arguments[1]:.3f}: {str(error) or 'another result'}", flush=True)
    print(f"{len(trials) - failures} of {len(trials)} passed (target: all)")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

"""The long form: many seeds, each on servers of its own. A failed seed's folder is kept."""

import argparse
import multiprocessing
import pickle
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.faults.checker import check
from tests.faults.runner import run


def main():
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds (20)")
    parser.add_argument("--first", type=int, default=1, help="the first seed (1)")
    parser.add_argument("--at-once", type=int, default=1, help="seeds that run together (1)")
    parser.add_argument("--seconds", type=float, default=30, help="of faults in each seed (30)")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.at_once, multiprocessing.get_context("spawn")) as processes:
        passed = sum(processes.map(partial(_try_seed, seconds=options.seconds), seeds))
    print(f"{passed} of {len(seeds)} seeds passed")
    return 0 if passed == len(seeds) else 1


def _try_seed(seed, seconds):
    folder = Path(tempfile.mkdtemp(prefix=f"tickwell-faults-{seed}-"))
    began = time.monotonic()
    try:
        evidence = run(seed, folder, seconds)
        (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence))
        findings, summary = check(evidence), _summary(evidence)
    except Exception:
        findings, summary = [traceback.format_exc()], "it did not finish"
    verdict = f"FAILED, see {folder}" if findings else "passed"
    headline = f"seed {seed} {verdict} ({time.monotonic() - began:.0f} s): {summary}"
    print("\n  ".join([headline, *findings[:20]]), flush=True)
    if findings:
        (folder / "findings.txt").write_text("\n".join(findings))
    else:
        shutil.rmtree(folder)
    return not findings


def _summary(evidence):
    runs = evidence.history.values()
    outcomes = Counter(outcome for run in runs for outcome in run.outcomes)
    missed = sum(run.occurrences for run in runs if run.skip_reason == "missed")
    own = sum(1 for d in evidence.deliveries if d.worker and d.worker.tenant == d.tenant)
    return (
        f"{len(evidence.changes)} writes, {len(runs)} runs, {outcomes.total()} attempts,"
        f" {outcomes['lost']} of them lost, {own} leased by tenants' own workers,"
        f" {missed} occurrences missed in outages,"
        f" {sum(map(len, evidence.backfills.values()))} backfilled"
    )


if __name__ == "__main__":
    sys.exit(main())

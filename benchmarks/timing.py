"""Race bellmap against its peers, each in its own process so that a slow one can be stopped."""

import ctypes
import multiprocessing
import statistics
import subprocess
import sys
import time
from pathlib import Path

PATIENCE = 10.0
ROOT = Path(__file__).parents[1]
PROGRAM = Path(sys.executable).with_name("bellmap")
# A child's peak memory starts from its parent's, so a small process runs the program.
_MEASURE = """import os, sys, time
began = time.perf_counter()
usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2]
print(time.perf_counter() - began, usage.ru_maxrss / 1024)"""


def native_program():
    """Builds the program that starts with no Python."""
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=ROOT, check=True)
    return ROOT / "target/release/bellmap"


def run_program(*command):
    """What a program prints, its seconds, and its peak memory in MB."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *command], capture_output=True, text=True
    )
    printed, _, measures = done.stdout.rstrip().rpartition("\n")
    return printed or done.stderr, *map(float, measures.split())


def best_of(prepare, runs=3, limit=PATIENCE):
    """The (seconds, answer) of the fastest of `runs` fresh runs, or None past `limit` seconds."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work():
        for _ in range(runs):
            call = prepare()
            sender.send("ready")
            start = time.perf_counter()
            answer = call()
            sender.send((time.perf_counter() - start, answer))

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    sender.close()
    results = []
    try:
        while len(results) < runs and receiver.recv() == "ready" and receiver.poll(limit):
            results.append(receiver.recv())
    except EOFError:
        pass  # the contender failed, and has printed why
    child.kill()
    child.join()
    return min(results, key=lambda result: result[0], default=None)


def footprint(call):
    """The most memory that `call` takes beyond what the process holds already, on Linux."""

    def peak():
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    # Freed memory that the allocator has kept would otherwise be reused unseen.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call()
    return peak() - before


def race(name, ours, peers, is_accurate):
    """Print the times. Return the fastest accurate peer's over ours, or 0 if ours is wrong."""

    def seconds(prepare, limit):
        result = best_of(prepare, limit=limit)
        return result[0] if result and is_accurate(result[1]) else None

    times = {}
    for peer, prepare in peers.items():
        if (
            taken := seconds(prepare, min([PATIENCE, *(2 * t + 0.1 for t in times.values())]))
        ) is not None:
            times[peer] = taken
    mine = seconds(ours, 30.0)
    # Where no peer finishes, the ratio is a lower bound.
    ratio = min(times.values(), default=PATIENCE) / mine if mine else 0.0
    podium = [f"{peer} {times[peer]:.4f} s" for peer in sorted(times, key=times.get)[:3]]
    result = f"{mine:.4f} s, {ratio:.1f}x" if mine else "no accurate answer"
    print(f"{name:<18} bellmap {result} | {', '.join(podium) or 'no peer in time'}", flush=True)
    return ratio


def summary(ratios):
    """Print and return the worst ratio and the geometric mean."""
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values()) if ratios[worst] else 0.0
    print(f"worst {ratios[worst]:.1f}x ({worst}), geometric mean {mean:.1f}x")
    return ratios[worst], mean

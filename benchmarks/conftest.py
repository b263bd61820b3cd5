"""Times gbssl and its peers in one run, and prints one table of the ratios."""

import time

import pytest

ROWS = []
_PATIENT_SECONDS = 5  # a peer slower than this is timed once: warming up no longer matters


def best_time(function, rounds):
    """The fastest of some rounds, and what the function returned.

    Slow work stops after two, not one: the first round may have compiled a peer's code.
    """
    times = []
    while len(times) < rounds and (len(times) < 2 or min(times) < _PATIENT_SECONDS):
        started = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - started)
    return min(times), outcome


@pytest.fixture
def record():
    """Adds a row for gbssl to the table."""

    def add(work, seconds, quality, met=None, target=None):
        verdict = f"target {target} {'met' if met else 'MISSED'}" if target else ""
        ROWS.append((work, "gbssl", seconds, quality, verdict))

    return add


@pytest.fixture
def race(benchmark, record):
    """Times `ours` and each of `peers`, and returns the speed-up over the fastest peer.

    `quality` turns what a function returned into the text beside its time.
    """

    def run(work, ours, peers, *, target, quality=lambda outcome: "", rounds=3, peer_rounds=None):
        own_quality = quality(benchmark.pedantic(ours, rounds=rounds))
        seconds, rows = benchmark.stats["min"], []
        for name, peer in peers.items():
            theirs, outcome = best_time(peer, peer_rounds or rounds)
            rows.append(("", name, theirs, quality(outcome), f"{theirs / seconds:.2f}x"))
            benchmark.extra_info[name] = theirs
        ratio = min(row[2] for row in rows) / seconds
        record(work, seconds, own_quality, ratio >= (target or 0), target and f"{target}x")
        ROWS.extend(rows)
        return ratio

    return run


def pytest_terminal_summary(terminalreporter):
    if ROWS:
        write = terminalreporter.write_line
        write("| Work | Library | Seconds | Quality | gbssl's speed-up |\n|---|---|---|---|---|")
        for work, name, seconds, quality, ratio in ROWS:
            write(f"| {work} | {name} | {seconds:.3g} | {quality} | {ratio} |")

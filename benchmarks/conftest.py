"""Times gbssl and its peers in one run, and prints one table of the ratios."""

import time

import pytest

ROWS = []


def best_time(function, rounds):
    """The fastest of some rounds. Where there are several, the first also warms up."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - started)
    return min(times), outcome


@pytest.fixture
def race(benchmark):
    """race(work, ours, {peer name: function}, target=, quality=) times all, and returns the ratio.

    `quality` turns what a function returned into the text beside its time.
    """

    def run(work, ours, peers, *, target, quality=lambda outcome: "", rounds=3, peer_rounds=None):
        outcome = benchmark.pedantic(ours, rounds=rounds)
        seconds = benchmark.stats["min"]
        ROWS.append((work, "gbssl", seconds, quality(outcome), f"target {target}x"))
        ratios = []
        for name, peer in peers.items():
            peer_seconds, outcome = best_time(peer, peer_rounds or rounds)
            ratios.append(peer_seconds / seconds)
            ROWS.append(("", name, peer_seconds, quality(outcome), f"{ratios[-1]:.2f}x"))
            benchmark.extra_info[name] = peer_seconds
        ROWS[-len(peers) - 1] = (
            *ROWS[-len(peers) - 1][:4],
            verdict(min(ratios) >= target, f"{target}x"),
        )
        return min(ratios)

    return run


def verdict(met, target):
    return f"target {target} {'met' if met else 'MISSED'}"


@pytest.fixture
def record():
    """record(work, seconds, note, met, target) adds a row that has no peer."""
    return lambda work, seconds, note, met, target: ROWS.append(
        (work, "gbssl", seconds, note, verdict(met, target))
    )


def pytest_terminal_summary(terminalreporter):
    if ROWS:
        terminalreporter.write_line("| Work | Library | Seconds | Quality | gbssl's speed-up |")
        terminalreporter.write_line("|---|---|---|---|---|")
        for work, name, seconds, quality, ratio in ROWS:
            terminalreporter.write_line(
                f"| {work} | {name} | {seconds:.3g} | {quality} | {ratio} |"
            )

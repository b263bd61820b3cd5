"""Everything that needs a real GPU, in one command that needs neither nox nor a network.

Run ``python -m benchmarks.gpu_check`` in the repository's root. It runs the tests on CuPy, the
comparison with NumPy, the kernels under compute-sanitizer, and the timings; stops any step that
would take it past 8 minutes; writes a record; and says which kernels may become defaults.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gbssl.backends import describe_backends
from gbssl.backends.cuda_kernels import KERNELS

ROOT = Path(__file__).parent.parent
SECONDS = 465
SANITIZERS = "memcheck", "racecheck", "synccheck"
FIXTURES = re.compile(r"def \w+\([^)]*\b(backend|gpu)\b")
SETTINGS = {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}  # a stopped step keeps its output


def run(command, limit):
    """Run a step, and stop it with its children after `limit` seconds."""
    if shutil.which(command[0]) is None:
        return {"status": f"not run: {command[0]} is not installed", "output": []}
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=ROOT, env=os.environ | SETTINGS, stdout=log, stderr=log, process_group=0
        )
        try:
            status = "failed" if process.wait(max(limit, 0)) else "passed"
        except subprocess.TimeoutExpired:
            status = "out of time"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        output = log.read().splitlines()
    return {"status": status, "seconds": round(time.monotonic() - started), "output": output}


def pytest(selection, *arguments):
    options = "-q", "--tb=short", "-p", "no:cacheprovider", "--continue-on-collection-errors"
    return [sys.executable, "-m", "pytest", *options, "-k", selection, *arguments]


def suite(place):
    """CuPy compiles each operation on first use, so the tests are spread over the cores."""
    workers = ["-n", str(max(os.cpu_count() - len(SANITIZERS), 2))] if find_spec("xdist") else []
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    relevant = [file for file in files if FIXTURES.search(file.read_text(encoding="utf-8"))]
    return pytest(place, *workers, *relevant)


def comparison(is_rehearsal):
    """Only its agreement counts here, since it shares the GPU with the tests."""
    toy = ["--rehearse", "--rows=1000"] * is_rehearsal
    return [sys.executable, "-m", "benchmarks.compare", "--rounds=1", *toy]


def sanitized(tool, place):
    tests = pytest(f"{place} and (test_smallest or test_product)", "tests/backends/test_kernels.py")
    options = "--error-exitcode=1", "--report-api-errors=no"
    return ["compute-sanitizer", f"--tool={tool}", *options, *tests]


def provenance():
    """The commit, and a digest that names the source even where there is no git."""
    digest = hashlib.sha256()
    for file in sorted([*ROOT.glob("gbssl/**/*.py"), *ROOT.glob("gbssl/**/*.cu")]):
        digest.update(file.read_bytes())
    described = run(["git", "describe", "--always", "--dirty", "--abbrev=40"], 5)
    commit = described["output"][0] if described["status"] == "passed" else "unknown"
    return {"commit": commit, "source_sha256": digest.hexdigest()}


def verdict(kernel, steps, figures):
    """A kernel may become a default once it has passed every check and won every race."""
    checks = "tests with kernels", *SANITIZERS
    if unmet := [name for name in checks if steps[name]["status"] != "passed"]:
        return f"leave off: has not passed {', '.join(unmet)}"
    races = [figure for figure in figures if figure.get("kernel") == kernel]
    if not races or not all(figure.get("agrees", True) for figure in figures):
        return "leave off: not timed, or some results disagree"
    least = min(race["seconds"]["plain"] / race["seconds"]["kernel"] for race in races)
    advice = "switch on in CudaBackend.kernels" if least > 1 else "leave off"
    return f"{advice}: at worst {least:.2f} times as fast as its plain twin"


def main(output, is_rehearsal):
    deadline = time.monotonic() + SECONDS
    device = "the stand-in, on the CPU" if is_rehearsal else describe_backends()["cupy"]
    if device.startswith("unavailable"):
        sys.exit(device)
    place = "stand-in" if is_rehearsal else "real-gpu"
    checks = {
        "tests": suite(place),
        "comparison": comparison(is_rehearsal),
        "kernel tests": pytest(place, "tests/backends/test_kernels.py"),
    }
    checks |= {tool: sanitized(tool, place) for tool in SANITIZERS}
    with ThreadPoolExecutor(len(checks)) as pool:
        steps = dict(zip(checks, pool.map(run, checks.values(), [190] * len(checks)), strict=True))
    with_kernels = checks["kernel tests" if is_rehearsal else "tests"]
    steps["tests with kernels"] = run([*with_kernels, "--kernels"], 80)
    timings = [sys.executable, "-m", "benchmarks.gpu_timings", *["--rehearse"] * is_rehearsal]
    if steps["kernel tests"]["status"] == "passed":  # a crash would cost the other figures too
        timings.append("--kernels")
    steps["timings"] = run(timings, deadline - time.monotonic() - 5)

    figures = [json.loads(line) for line in steps["timings"]["output"] if line.startswith('{"')]
    verdicts = {kernel: verdict(kernel, steps, figures) for kernel in sorted(KERNELS)}
    record = {**provenance(), "device": device, "kernels": verdicts, "figures": figures}
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps({**record, "steps": steps}, indent=1))
    for name, step in steps.items():
        shown = 1 if step["status"] == "passed" else 35
        print(f"{name}: {step['status']}", *step["output"][-shown:], sep="\n    ")
    print(*figures, *(f"{kernel}: {text}" for kernel, text in verdicts.items()), sep="\n")
    print(f"On {device}. The record is in {output}.")
    passed = all(step["status"] == "passed" for step in steps.values())
    return int(not (passed and all(figure.get("agrees", True) for figure in figures)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results/gpu_check.json"))
    parser.add_argument("--rehearse", action="store_true", help="on the stand-in, at toy size")
    arguments = parser.parse_args()
    sys.exit(main(arguments.output, arguments.rehearse))

import os
import subprocess
import sys

import pytest

INTERRUPTER = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
"""


def interrupted(folder, module, *arguments):
    """Python's run with Ctrl-C at the moment when `module` is imported."""
    (folder / "sitecustomize.py").write_text(INTERRUPTER.format(module=module))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)


@pytest.mark.parametrize("module", ["numpy", "click"])
@pytest.mark.parametrize("as_script", [False, True])
def test_ctrl_c_during_the_imports(tmp_path, module, as_script):
    (script := tmp_path / "gbssl").write_text("from gbssl.__main__ import main; main()")
    done = interrupted(tmp_path, module, *([script] if as_script else ["-m", "gbssl"]), "info")
    assert (done.returncode, done.stderr.strip()) == (130, b"Stopped: interrupted.")


def test_a_program_that_imports_gbssl_keeps_its_own_ctrl_c(tmp_path):
    assert b"KeyboardInterrupt" in interrupted(tmp_path, "numpy", "-c", "import gbssl").stderr

"""Runs CUDA source on the CPU under AddressSanitizer, behind CuPy's RawKernel interface."""

import shutil
import subprocess
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

import numpy as np

from tests.device import wheel
from tests.device.dense import ndarray, unwrap
from tests.device.machine import Refused

_COMPILE = "g++ -std=c++17 -O1 -Wall -Werror -Wno-unknown-pragmas -fsanitize=address,undefined"


class KernelFault(Exception):
    pass


class RawKernel:
    def __init__(self, code, name, options=()):
        self.code, self.name, self.options = code, name, options

    @cached_property
    def _program(self):
        wheel.require(shutil.which("g++"), "g++")
        folder = tempfile.mkdtemp(prefix="kernel-")
        weakref.finalize(self, shutil.rmtree, folder)
        program, header = Path(folder, self.name), Path(__file__).with_name("runner.hpp")
        source = f'#include "{header}"\n{self.code}\nint main() {{ launch({self.name}); }}\n'
        command = [*_COMPILE.split(), "-fno-sanitize-recover=all", *self.options, "-o", program]
        subprocess.run([*command, "-xc++", "-"], input=source, text=True, check=True)
        return program

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        if not (blocks > 0 and 0 < threads <= 1024):
            raise Refused(f"CUDA cannot launch {blocks} blocks of {threads} threads.")
        message = f"{blocks} {threads} {len(args)}\n".encode() + b"".join(map(_encoded, args))
        environment = {"ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run(self._program, input=message, capture_output=True, env=environment)
        if done.returncode:
            raise KernelFault(done.stderr.decode())
        start = 0
        for array in (unwrap(part) for part in args if isinstance(part, ndarray)):
            after = done.stdout[start : start + array.nbytes]
            if after != array.tobytes():
                array[...] = np.frombuffer(after, array.dtype).reshape(array.shape)
            start += array.nbytes


def _encoded(argument):
    """A line with the argument's type and length, then its bytes."""
    if argument is None:
        return b"null 0\n"
    is_array = isinstance(argument, ndarray)
    if is_array and not argument.flags.c_contiguous:
        raise Refused("A kernel gets a pointer, without strides.")
    value = np.asarray(unwrap(argument))
    kind = f"{value.dtype.kind}{value.itemsize}{'*' * is_array}"
    return f"{kind} {value.nbytes}\n".encode() + value.tobytes()

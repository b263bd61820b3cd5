"""Running tasks on the user's cluster or, without one, on Dask's local scheduler.

Tasks take and return host arrays, which Dask can measure, spill and send. Nothing is scattered, so
whatever a lost worker held can be made again from the input.
"""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import dask
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.utils import funcname, parse_bytes

from gbssl._support import showing_progress
from gbssl.backends import HOST, choose_backend, spans

_LOCAL_LANES = 2  # one reads while the other computes, on threads of its own
_BLOCKS_A_LANE = 16  # that fit in its memory
_KEPT_SHARE = 0.25  # of all memory, for any one table
_INTERPRETER_BYTES = 200_000_000  # of a worker's limit
_FAN_IN = 8


class Room(NamedTuple):
    """What the workers have to offer."""

    lanes: int
    """How many tasks run at once."""
    memory: int
    """The bytes of all workers together."""
    smallest: int
    """The bytes of the smallest worker, and so the most that one task may count on."""
    spills: bool

    @property
    def block_bytes(self) -> int:
        wanted = parse_bytes(dask.config.get("array.chunk-size"))
        return min(wanted, self.memory // (self.lanes * _BLOCKS_A_LANE))

    def holds(self, size: float) -> bool:
        return size <= _KEPT_SHARE * self.memory


def _client() -> Any:
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def room() -> Room:
    free = HOST.free_bytes()
    if (client := _client()) is None:
        return Room(_LOCAL_LANES, free, free, spills=False)
    client.wait_for_workers(1)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = [worker["memory_limit"] or free // len(workers) for worker in workers]
    limits = [max(limit - _INTERPRETER_BYTES, limit // 4) for limit in limits]
    return Room(sum(worker["nthreads"] for worker in workers), sum(limits), min(limits), True)


def task(function: Callable[..., Any], *arguments: Any, name: str | None = None) -> Delayed:
    """`function(*arguments)` on a worker. Arguments may be tasks, or lists of them."""
    # Dask is shown the inputs one by one: from a list of tasks it would drop the held results.
    inputs: list[Delayed] = []

    def hide(argument: Any) -> Any:
        if isinstance(argument, Delayed):
            inputs.append(argument)
            return ...
        return list(map(hide, argument)) if isinstance(argument, list) else argument

    run = dask.delayed(partial(_run, function, hide(list(arguments))), pure=False)
    return run(*inputs, dask_key_name=f"{name or name_of(function)}-{uuid.uuid4().hex}")


def device_task(backend: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """`function(back end, *arguments)`. The worker finds the back end: the caller needs no GPU."""
    return task(partial(_run_on, function, backend), *arguments)


def name_of(function: Callable[..., Any]) -> str:
    """That of the function inside any wrappers. Dask learns by name how long tasks take."""
    while isinstance(function, partial):
        wraps = function.args and isinstance(function.args[0], partial | FunctionType)
        function = function.args[0] if wraps else function.func
    return funcname(function).strip("_<>")


def _run(function: Callable[..., Any], arguments: list[Any], *inputs: Any) -> Any:
    with showing_progress(False), HOST.session():
        return function(*_filled(arguments, iter(inputs)))


def _filled(argument: Any, inputs: Iterator[Any]) -> Any:
    if isinstance(argument, list):
        return [_filled(each, inputs) for each in argument]
    return next(inputs) if argument is ... else argument


def _run_on(function: Callable[..., Any], name: str, *arguments: Any) -> Any:
    backend = choose_backend(name, HOST)
    with backend.session():
        return function(backend, *arguments)


def shared(value: Any) -> Delayed:
    """A value that several tasks take, sent once."""
    return dask.delayed(value, traverse=False, pure=False)


def compute(*tasks: Any) -> tuple[Any, ...]:
    return _scheduled(dask.compute, tasks)


def keep(tasks: Sequence[Any]) -> list[Any]:
    """Run the tasks to their end, and leave what they made on the workers."""
    kept = list(_scheduled(dask.persist, tasks))
    compute(*(task(_nothing, part) for part in kept))
    return kept


def keep_in_waves(tasks: list[Delayed], input_bytes: float) -> list[Delayed]:
    """`keep`, for tasks that each draw on every block.

    All their input is alive at once. Where it cannot spill, it is read anew for each wave of tasks.
    """
    space = room()
    waves = 1 if space.spills else math.ceil(input_bytes / (_KEPT_SHARE * space.memory))
    return [kept for wave in spans(len(tasks), len(tasks) // waves) for kept in keep(tasks[wave])]


def _nothing(_: Any) -> None:
    pass


def _scheduled(run: Callable[..., Any], tasks: Sequence[Any]) -> tuple[Any, ...]:
    if _client() is None:
        lanes = dask.config.get("num_workers", None) or _LOCAL_LANES
        return run(*tasks, traverse=False, num_workers=lanes)
    # Vectors with an entry a row travel in the task graph on purpose.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return run(*tasks, traverse=False)


def total(terms: list[Delayed]) -> Any:
    """The sum, formed a few terms at a time on the workers."""
    while len(terms) > 1:
        terms = [task(sum, terms[group]) for group in spans(len(terms), _FAN_IN)]
    return compute(*terms)[0]

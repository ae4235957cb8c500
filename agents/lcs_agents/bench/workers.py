"""Doing jobs in parallel, so that one that kills its process fails alone."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import get_active_backend

FIRST_WORKER_SECONDS = 600  # a cluster may have to queue for its machines
NEXT_WORKER_SECONDS = 30
Outcome = tuple[str, dict[str, Any]]


def outcomes(do: Callable[[Any], Outcome], work: Mapping[str, Any], jobs: int) -> Iterator[Outcome]:
    """Each job's key and result as it ends, on joblib's current back end."""
    if (client := getattr(get_active_backend()[0], "client", None)) is not None:
        yield from _on_dask(client, do, work)
        return
    pending = dict(work)
    while pending:
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        try:
            for key, outcome in parallel([delayed(do)(job) for job in pending.values()]):
                del pending[key]
                yield key, outcome
        except TerminatedWorkerError:
            # Any job that was under way may be the cause, so each of them is tried alone.
            for key in list(pending)[: effective_n_jobs(jobs)]:
                try:
                    yield Parallel(jobs)([delayed(do)(pending.pop(key))])[0]
                except TerminatedWorkerError as error:
                    yield key, _crash(error)


def _on_dask(
    client: Any, do: Callable[[Any], Outcome], work: Mapping[str, Any]
) -> Iterator[Outcome]:
    """Not through joblib, which waits for ever for a job that the scheduler has given up."""
    import cloudpickle
    from distributed import wait

    waiting, pending = list(work)[::-1], dict[Any, str]()
    deadline = time.monotonic() + FIRST_WORKER_SECONDS
    while waiting or pending:
        # No more than can run: a job queued at a worker would share the blame for its death.
        threads = sum(client.nthreads().values())
        while waiting and len(pending) < max(threads, 1):
            job = cloudpickle.dumps(work[key := waiting.pop()])
            pending[client.submit(_unpickled, do, job, pure=False)] = key
        with suppress(TimeoutError):
            wait(list(pending), timeout=1, return_when="FIRST_COMPLETED")
        for future in [future for future in pending if future.done()]:
            key = pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = key, _crash(error)
            future.release()
            yield outcome
        if threads:
            deadline = time.monotonic() + NEXT_WORKER_SECONDS
        elif time.monotonic() > deadline:
            cause = "the cluster has no worker left; a run may have killed them"
            yield from (
                (key, {"error": cause, "trace": ""}) for key in (*pending.values(), *waiting)
            )
            return


def _unpickled(do: Callable[[Any], Outcome], job: bytes) -> Outcome:
    """As bytes, a job passes the scheduler unopened, which need not have the user's modules."""
    import cloudpickle

    return do(cloudpickle.loads(job))


def _crash(error: Exception) -> dict[str, Any]:
    return {"error": "its process crashed or was killed", "trace": str(error)}

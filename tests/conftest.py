"""Keeping the whole suite quick when it runs in several processes."""

import gc
import os

import pytest

# The processes share the cores already. Threads on top of them would only wait for each other.
for variable in ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
    os.environ.setdefault(variable, "1")
# Thousands of agents touch only the start of their arrays, and huge pages would be cleared whole.
os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")

WHOLE_SUITE = 1000  # tests, at least
#: In an order that gives each of two processes about the same work.
METHODS = ("PlanningLCS", "BucketBrigadeLCS", "ACS2", "ProportionalLCS", "XCS", "ZCS")


@pytest.fixture(scope="session", autouse=True)
def shared_compiling(request):
    """Each process compiles its share of the kernels first, so that no two compile the same."""
    import gymnasium as gym

    import lcs_agents

    worker = getattr(request.config, "workerinput", None)
    if worker and len(request.session.items) > WHOLE_SUITE:
        for name in METHODS[int(worker["workerid"][2:]) :: worker["workercount"]]:
            for env in ("Wood1-v0", gym.Wrapper(gym.make("Wood1-v0"))):
                getattr(lcs_agents, name)(env).compile()
    # Spares the collector from looking through torch's and numba's objects again and again.
    gc.freeze()
    gc.set_threshold(50_000)

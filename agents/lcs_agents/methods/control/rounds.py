"""A round of learning: the model is trained further, and proposes policies to try in the env."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from joblib import cpu_count
from numba.core import event
from threadpoolctl import ThreadpoolController

from lcs_agents.engine.jit import compile_notice
from lcs_agents.fitting.simplifying import rounded, simplified
from lcs_agents.fitting.table import Table, as_rules
from lcs_agents.methods.control.dataset import Dataset
from lcs_agents.methods.control.model import Model
from lcs_agents.methods.control.network import Network
from lcs_agents.methods.control.race import Contestant, Race
from lcs_agents.methods.control.search import Search
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.rules import Rules

FIRST_ROUND = 200
_GROWTH, _LONG_WAIT, _LATE_GROWTH = 0.25, 4000, 0.1
# For a round, each times the square root of the steps that are remembered:
_UPDATES, _IMAGINED = 8, 30_000
_blas = cache(ThreadpoolController)


def next_round(steps: int) -> int:
    """Rounds come a quarter apart, and in a long run a tenth."""
    wait = min(_GROWTH * steps, max(_LONG_WAIT, _LATE_GROWTH * steps))
    return steps + max(FIRST_ROUND, int(wait))


@contextmanager
def computing() -> Iterator[None]:
    """The matrices are small, so BLAS's threads would only cost time, and change the rounding."""
    notice = event.install_listener("numba:compile", compile_notice("ControlLCS"))
    with _blas().limit(limits=1, user_api="blas"), notice:
        yield


@contextmanager
def on_threads(model: Model, threads: int | None) -> Iterator[None]:
    """Let the model imagine on that many, or on all cores."""
    with ThreadPoolExecutor(count := threads or cpu_count()) as pool:
        model.each, model.threads = pool.map if count > 1 else map, count
        try:
            yield
        finally:
            model.each, model.threads = map, 1


def trained(
    network: Network | None,
    data: Dataset,
    settings: ControlSettings,
    generator: np.random.Generator,
) -> Network:
    if network is None or not network.fits(data.examples):
        network = Network.random(data.examples, generator)
    updates = _UPDATES * math.sqrt(min(settings.effort, 1) * len(data.steps))
    return network.trained(data.examples, math.ceil(updates), generator)


def search_on(model: Model, settings: ControlSettings, generator: np.random.Generator) -> Search:
    steps = settings.effort * _IMAGINED * math.sqrt(len(model.data.steps))
    return Search(model, settings, steps, generator)


def rules_of(policy: Table, model: Model) -> Rules:
    """`policy` is in the env's units."""
    return as_rules(policy, model.frame.columns, model.frame.guards.actions)


def next_race(old: Race, search: Search) -> Race:
    """The old contestants as the model now rates them, and new ones. `old` is not changed."""
    model, generator, standard = search.model, search.generator, search.model.units.to_standard
    race = replace(old, contestants=[each.copy() for each in old.contestants])
    race.update_expected(model, generator)
    model.returns(standard(race.champion.policy), model.trial(1, generator))  # for its length
    trial = search.duel(2)

    def rate(contestant: Contestant) -> np.ndarray:
        returns = model.returns(standard(contestant.policy), trial)
        contestant.imagined = float(returns.mean())
        return returns

    luck = min([rate(each).std() for each in race.contestants])
    constant = max(each.imagined for each in race.contestants if each.is_constant)
    parent = max(race.contestants, key=lambda each: each.imagined)
    search.price = search.settings.term_price * max(parent.imagined - constant, luck)
    best = search.improved(standard(parent.policy))
    lead = model.returns(best, trial).mean() - constant
    race.price = search.price = max(search.price, search.settings.term_price * lead)
    race.drop_the_worst()
    proposal = rounded(simplified(best, search), search)
    challenger = Contestant.of(rules_of(proposal, model), model.frame)
    rate(challenger)
    gain = challenger.imagined - race.champion.imagined
    is_new = all(challenger.rules != each.rules for each in race.contestants)
    if is_new and gain > race.price * (challenger.policy.size - race.champion.policy.size):
        race.contestants.append(challenger)
    race.review(model, generator)
    return race


def curious_rules(search: Search) -> Rules:
    model = search.model
    seeker = search_on(model.curious(), search.settings, search.generator).restart()
    return rules_of(model.units.to_env(seeker), model)


def shortened(
    policy: Table, model: Model, settings: ControlSettings, price: float, threads: int | None
) -> tuple[Rules, list[float]]:
    """Rules within the limits of the `settings`, and the imagined returns of them and `policy`."""
    with computing(), on_threads(model, threads):
        search, original = (
            search_on(model, settings, np.random.default_rng(0)),
            model.units.to_standard(policy),
        )
        search.price = price
        model.returns(original, model.trial(1, search.generator))  # for its length
        short = simplified(original, search)
        if short.size < original.size:
            short = simplified(search.improved(short), search)
        short, trial = rounded(short, search), search.duel()
        returns = [
            model.returns(each, trial).mean() for each in (model.units.to_standard(short), original)
        ]
    return rules_of(short, model), returns

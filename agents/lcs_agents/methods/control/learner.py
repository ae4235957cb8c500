"""Acting in the env, remembering the steps, and now and then a round of learning."""

import copy
from typing import Any

import numpy as np

from lcs_agents.fitting.frame import Frame
from lcs_agents.methods.control import rounds
from lcs_agents.methods.control.dataset import Dataset
from lcs_agents.methods.control.experience import ENDLESS, Experience
from lcs_agents.methods.control.exploration import Episode, Purpose
from lcs_agents.methods.control.model import Model
from lcs_agents.methods.control.network import Network
from lcs_agents.methods.control.offline import best_supported, closest_imitation, demonstrations
from lcs_agents.methods.control.race import Contestant, Race
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.program import Compiled
from lcs_agents.short.rules import Rules
from lcs_agents.training.logged import LoggedSteps
from lcs_agents.training.runners import CHANGING

_SHARES = (0.6, 0.25, 0.15)  # of the steps, for each `Purpose`
_LEAST_NOISE, _MOST_RANDOM_CHOICES = 0.01, 0.3
_STRETCH = 200  # steps for which a way of exploring is kept
_REVIEW = 50  # steps, at least, between two looks at the race
_OFFLINE_ROUNDS = 4


class ControlLearner:
    """A runner's learner.

    Attributes:
        curious: rules that seek rare states, for as long as none beat a constant action.
        spent: the steps for each `Purpose`.
        fitted_to: the numbers of steps and of starts, and the horizon, of the latest round.
        due, reviewed: the step of the next round, and of the latest look at the race.
        threads: for a round, or None for all cores.
    """

    def __init__(
        self, frame: Frame, settings: ControlSettings, generator: np.random.Generator
    ) -> None:
        self.frame, self.settings, self.generator = frame, settings, generator
        self.actions = actions = frame.guards.actions
        self.experience = Experience(len(frame.columns), len(actions.names), actions.count)
        baselines = dict.fromkeys(filter(None, [frame.start, *frame.constants()]))
        self.race = Race([Contestant.of(rules, frame, is_baseline=True) for rules in baselines])
        self.curious: Rules = ()
        self.network: Network | None = None
        self.spent = np.zeros(len(Purpose))
        self.fitted_to: tuple[int, ...] = (0, 0, 0)
        self.rounds, self.due, self.reviewed = 0, rounds.next_round(0), 0
        self.threads: int | None = None
        self._episodes: dict[int, Episode] = {}
        self._compiled: dict[Rules, Compiled] = {}
        self._model: Model | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def open_streams(self, count: int) -> None:
        self._episodes = {}

    def prepare(self) -> None:
        self.work()  # a round may have been interrupted

    def begin(self, stream: int, row: np.ndarray) -> None:
        self._episodes[stream] = Episode(row, self.frame)

    def choose(self, stream: int, mask: np.ndarray) -> Any:
        episode = self._episodes[stream]
        if episode.rules is None or (not episode.contestant and episode.steps >= _STRETCH):
            self._assign(episode)
        return self.actions.to_env(episode.choose(mask, self.generator))

    def observe(
        self,
        stream: int,
        row: np.ndarray,
        mask: np.ndarray,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> bool:
        episode, experience = self._episodes[stream], self.experience
        self._remember(episode, row, mask, reward, terminated)
        episode.total, episode.steps = episode.total + reward, episode.steps + 1
        self.spent[episode.purpose] += 1
        horizon = experience.horizon
        experience.add_length(episode.age, terminated or truncated, truncated)
        if experience.horizon > horizon:  # the returns so far may be of episodes cut too short
            for each in self.race.contestants:
                each.returns, each.starts, each.expected = [], [], []
        if terminated or truncated or episode.age % experience.horizon == 0:
            self._finish(episode, terminated)
        return experience.seen >= self.due

    def work(self) -> None:
        if self.experience.seen >= self.due:
            self.improve()

    def learn_from(self, log: LoggedSteps, time_limit: int | None) -> None:
        """`time_limit` is the env's, if it declares one."""
        log = log.unshuffled()
        with CHANGING:
            for step, starts in enumerate(log.starts):
                if starts:
                    episode = Episode(log.observations[step], self.frame)
                episode.action, row = log.actions[step], log.next_observations[step]
                self._remember(episode, row, False, log.rewards[step], log.terminated[step])
            longest, is_limit = log.episode_length(time_limit)
            # A declared limit may be vast, and every imagined episode would be as long.
            self.experience.add_length(min(longest, max(ENDLESS, len(log.starts))), True, is_limit)
        shown = demonstrations(self.experience.steps, self.frame)
        with rounds.computing():
            imitation = self._enter(
                closest_imitation(shown, self.frame, self.settings, self.generator)
            )
        for _round in range(_OFFLINE_ROUNDS):
            self.improve()
            self._enter(self.race.contestants[-1].rules)
        race = self.race
        if race.champion.is_constant or not race.champion.returns:  # real episodes count for more
            is_given = race.champion.rules == self.frame.start
            safe = race.champion if is_given else self._enter(imitation.rules)
            with rounds.computing():
                chosen = best_supported(safe, race, shown, self.model(), self.generator)
            race.leader = race.contestants.index(chosen)

    def _enter(self, rules: Rules) -> Contestant:
        """The contestant with those rules, which the next round will not drop for being untried."""
        every = self.race.contestants
        if not (found := [each for each in every if each.rules == rules]):
            every += (found := [Contestant.of(rules, self.frame)])
        found[0].has_begun = True
        return found[0]

    def improve(self) -> None:
        """One round. The agent changes only at its beginning and its end, under the lock."""
        # The old model must fit the old steps until the end, so a copy is thinned out.
        experience, settings = copy.copy(self.experience), self.settings
        with CHANGING:
            generator = np.random.default_rng(self.generator.integers(np.iinfo(np.int64).max))
            experience.thin_out(settings.buffer_size, generator)
            self.due = min(self.due, experience.seen)
        fitted_to = len(experience.steps), experience.episodes, experience.horizon
        with rounds.computing():
            data = Dataset(experience.steps, self.frame)
            network = rounds.trained(self.network, data, settings, generator)
            model = self._model_of(data, network, fitted_to)
            with rounds.on_threads(model, self.threads):
                search = rounds.search_on(model, settings, generator)
                race = rounds.next_race(self.race, search)
                is_lost = race.champion.is_baseline and not self.frame.start
                curious = rounds.curious_rules(search) if is_lost else ()
        with CHANGING:
            self.race, self.curious = race, curious
            self.network, self.fitted_to = network, fitted_to
            self.rounds, self.due = self.rounds + 1, rounds.next_round(experience.seen)
            self.experience, self._model, self._compiled = experience, model, {}
            for episode in self._episodes.values():
                episode.rules = episode.rules if episode.contestant else None

    def model(self) -> Model:
        """That of the latest round. A file holds only what it takes to make it again."""
        if self._model is None:
            if self.network is None:
                raise ValueError("this agent has no model yet; call learn or learn_from first")
            with rounds.computing():
                data = Dataset(self.experience.steps[: self.fitted_to[0]], self.frame)
                if not self.network.fits(data.examples):  # the kernels would read outside it
                    raise ValueError("this agent's model does not fit its remembered steps")
                self._model = self._model_of(data, self.network, self.fitted_to)
        return self._model

    def _model_of(self, data: Dataset, network: Network, fitted_to: tuple[int, ...]) -> Model:
        _, episodes, longest = fitted_to
        starts = self.experience.starts[:episodes].copy()
        horizon = min(self.settings.horizon or longest, longest)
        return Model(data, network, self.frame, starts, horizon, longest / horizon)

    def _remember(
        self, episode: Episode, row: np.ndarray, mask: Any, reward: float, terminated: bool
    ) -> None:
        step = episode.step(row, mask, reward, terminated)
        if episode.age == 1:
            self.experience.add_start(step[0])
        self.experience.add(step)

    def _finish(self, episode: Episode, terminated: bool) -> None:
        """Where an episode ends, or has lasted as long as one is taken to."""
        experience, horizon = self.experience, self.experience.horizon
        # One that was cut far short of the usual limit says too little.
        if episode.contestant and (terminated or 2 * episode.steps >= horizon):
            total = episode.total * (1 if terminated else horizon / episode.steps)
            for each in self.race.contestants:
                if each.rules == episode.contestant.rules:
                    each.add(episode.start, total)
        episode.rules, episode.is_under_way = None, False
        if self.network is not None and experience.seen >= self.reviewed + _REVIEW:
            self.reviewed = experience.seen
            self.race.review(self.model(), self.generator)

    def _assign(self, episode: Episode) -> None:
        """To the purpose that is furthest behind its share of the steps."""
        race, generator = self.race, self.generator
        subject = race.champion if race.turn < 0 else race.contestants[race.turn]
        is_worth_a_trial = race.turn >= 0 or not subject.is_baseline or bool(self.frame.start)
        is_open = [is_worth_a_trial and not episode.is_under_way, True, bool(self.curious)]
        purpose = Purpose(int(np.where(is_open, self.spent / _SHARES, np.inf).argmin()))
        rules, noise = subject.rules, _LEAST_NOISE ** generator.random()
        noise *= _MOST_RANDOM_CHOICES if self.actions.count else 1
        if purpose == Purpose.TRIAL:
            subject.has_begun, noise = True, 0
        elif purpose == Purpose.CURIOUS:
            rules = self.curious
        elif not (self.rounds or self.frame.start):
            rules, noise = (), 1
        if rules not in self._compiled:
            self._compiled[rules] = self.frame.over_states(rules)
        episode.follow(purpose, self._compiled[rules], noise, None if noise else subject)

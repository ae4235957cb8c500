"""A short list of rules from a teacher, by DAgger: pupils act, and the teacher labels their states.

Imitation alone does not say which pupil will do well, so many are fitted and real episodes choose.
The winner is shortened as far as costs it little, and then tuned on real episodes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lcs_agents.distillation.costs import regrets
from lcs_agents.distillation.heats import refinements, winner
from lcs_agents.distillation.playing import Played, Player
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.pupils import Fitter
from lcs_agents.fitting.table import length_of
from lcs_agents.short.rules import Rules

# The shares of the steps that have been taken by the end of each stage:
SHOWN, IMITATED, CHOSEN, SHORTENED, REFINED, CHECKED = 0.04, 0.4, 0.46, 0.5, 0.86, 0.9
_PHASES, _SLICE = 3, 1000  # times that plain lists are fitted, and steps that a pupil plays
_FINALISTS, _MOST_SHOWN = 8, 5000
_THRIFT = 1 / 3  # of the price, in shortening, where a hundred numbers may go at once
_LATEST, _DETOURS = 0.1, 0.3  # shares of the steps
_EXACT = 0.995  # a pupil that acts alike this often is taken to be its teacher


class _Pupil(NamedTuple):
    rules: Rules
    mean_return: float


class Distillation:
    """It takes at most that many `steps`, and leaves a tenth of them for checking the result.

    Args:
        term_price: the return that a number must earn, as a share of the best pupil's lead over
            a constant action. With 0 nothing is shortened or rounded, which suits plain lists.
    """

    def __init__(self, player: Player, fitter: Fitter, steps: int, term_price: float) -> None:
        self.player, self.fitter, self.steps, self.term_price = player, fitter, steps, term_price
        self.plays: list[Played] = []
        self.pupils: list[_Pupil] = []

    def run(self) -> Rules:
        player, fitter = self.player, self.fitter
        player.budget = self.steps // 10
        player.find_time_limit(self.steps // 10)
        player.budget += player.steps
        self.plays.append(player.play(None, player.resets(), min(SHOWN * self.steps, _MOST_SHOWN)))
        if not self.plays[0].episodes:
            raise ValueError(
                f"steps is {self.steps:,}, and an episode takes over a tenth of that; give more"
            )
        longest = max(episode.steps for episode in self.plays[0].episodes)
        reserve = max(round((1 - CHECKED) * self.steps), 4 * longest)
        player.budget = self.steps - reserve
        player.limit = self.steps // 10  # or one pupil that never arrives could use up all steps
        self._try(fitter.constant(self.shown()))
        if exact := next(filter(self._is_exact, self._imitations()), None):
            best = self._shortened(exact, self.shown())
        else:
            best = self._winner([pupil.rules for pupil in self._ranked()[:_FINALISTS]], CHOSEN)
            own = self._states_of(best)
            best = self._refined(self._shortened(best, own), own)
        player.budget, player.limit = player.steps + reserve, self.steps
        return best

    def shown(self) -> Demonstrations:
        """All that the teacher has labelled, but for where a guard acts, unless that is all."""
        return Demonstrations.joined(played.shown for played in self.plays).rows(self._is_free())

    def _is_free(self) -> np.ndarray:
        is_free = np.concatenate([played.is_free for played in self.plays])
        return is_free | ~is_free.any()

    def _imitations(self) -> Iterator[Rules]:
        """Each has played by the time that it is yielded."""
        player, fitter, begin = self.player, self.fitter, self.player.steps
        recurs = fitter.has_plain_lists and fitter.recurs(self.shown())
        for phase in range(1, _PHASES + 1):
            if fitter.has_plain_lists:
                yield self._try(fitter.plain(self.shown()), SHOWN / 2)
            if recurs:
                self._keep(player.play(None, player.resets(), SHOWN * self.steps, _DETOURS))
                every = np.vstack([fitter.situations(played.shown) for played in self.plays])
                costs = regrets(every, self.plays)[self._is_free()]
                yield self._try(fitter.plain(self.shown(), costs=costs), SHOWN / 2)
            stop = begin + (IMITATED * self.steps - begin) * phase / _PHASES
            length = fitter.max_rules
            while fitter.has_sums and player.steps < stop:
                yield self._try(fitter.with_sums(self._lesson(), length))
                length = self._next_length()

    def _shortened(self, rules: Rules, own: Demonstrations) -> Rules:
        if not self.term_price:
            return rules
        forms = list(self.fitter.shortenings(rules, own))
        # Returns are noisy, so of the forms that act alike only the shortest plays.
        faithful = [form for form in forms if self._acts_as(form, own)]
        shortest = sorted(faithful, key=lambda form: (len(form), length_of(form)))[:1]
        forms = shortest + [form for form in forms if form not in faithful]
        return winner(self.player, forms, self._left(SHORTENED), _THRIFT * self._price())

    def _refined(self, rules: Rules, own: Demonstrations) -> Rules:
        if not (start := self.fitter.as_start(rules, own)):
            return rules
        means = list(refinements(self.player, *start, self._left(REFINED)))
        late = means[:: -(len(means) // 4 + 1)][:2]  # the last, and one from a little before
        return self._winner([rules, *(self.fitter.rounded(each, own) for each in late)], CHECKED)

    def _lesson(self) -> Demonstrations:
        """Half is from the latest plays, which are most like those of the next pupil."""
        shown, generator = self.shown(), self.player.generator
        latest = shown.rows(np.arange(int((1 - _LATEST) * len(shown.states)), len(shown.states)))
        return Demonstrations.joined([shown.sample(generator), latest.sample(generator)])

    def _next_length(self) -> int:
        """About that of one of the best pupils so far."""
        generator, best = self.player.generator, self._ranked()[: _FINALISTS // 2]
        length = len(best[generator.integers(len(best))].rules)
        return max(1, length + generator.choice([-1, 0, 0, 1]))

    def _try(self, rules: Rules, share: float = 0) -> Rules:
        steps = max(share * self.steps, min(_SLICE, SHOWN * self.steps / 2))
        if self._keep(played := self.player.play(rules, self.player.resets(), steps, asks=True)):
            self.pupils.append(_Pupil(rules, float(played.returns.mean())))
        return rules

    def _keep(self, played: Played) -> bool:
        self.plays += [played] if played.episodes else []
        return bool(played.episodes)

    def _is_exact(self, rules: Rules) -> bool:
        latest = self.plays[-1].shown.rows(self.plays[-1].is_free)
        return all(
            self._acts_as(rules, shown) for shown in (latest, self.shown()) if len(shown.states)
        )

    def _acts_as(self, rules: Rules, shown: Demonstrations) -> bool:
        return bool(shown.alike(self.player.frame.over_states(rules)).mean() >= _EXACT)

    def _price(self) -> float:
        returns = [pupil.mean_return for pupil in self.pupils]
        return self.term_price * (max(returns) - returns[0])

    def _ranked(self) -> list[_Pupil]:
        price = self._price()
        return sorted(self.pupils, key=lambda p: price * length_of(p.rules) - p.mean_return)

    def _winner(self, pupils: list[Rules], stage: float) -> Rules:
        return winner(self.player, pupils, self._left(stage), self._price())

    def _left(self, stage: float) -> float:
        return stage * self.steps - self.player.steps

    def _states_of(self, rules: Rules) -> Demonstrations:
        """Its own and some that others have met, labelled with its own actions."""
        player = self.player
        played = player.play(rules, player.resets(), min(_SLICE * 2, SHOWN * self.steps / 4))
        others = self.shown().sample(player.generator)
        parts = [others, played.shown.rows(played.is_free)] if played.episodes else [others]
        return Demonstrations.joined(parts).by(player.frame.over_states(rules))

"""The best policy of an agent that has memory but is not told where it starts.

Such an agent knows a belief: the set of cells that it cannot yet tell apart. They all give one
view, so a move is blocked, or reaches food, from all of them or from none. Two cells therefore
never merge, each stays equally likely, and a belief can only be shifted or split.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lcs_gym.limits import Budget
from lcs_gym.mazes.grid import Grid

Belief = frozenset[int]
_CELL_VISITS = 3_000_000  # a few seconds at most
_VISITS_PER_BELIEF = 8  # the fixed cost of handling one


class Plan(NamedTuple):
    steps: int  # summed over the belief's cells
    longest: int  # from the unluckiest cell


class BeliefSearch:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.budget = Budget(_CELL_VISITS)
        self.plans: dict[Belief, Plan] = {}

    def start_plans(self) -> list[Plan]:
        return [self.plan(belief) for belief in self._start_beliefs()]

    def plan(self, belief: Belief) -> Plan:
        if len(belief) == 1:
            steps = self._bound(belief)
            return Plan(steps, steps)
        if belief not in self.plans:
            self.plans[belief] = self._search(belief)
        return self.plans[belief]

    def has_reactive_optimum(self) -> bool:
        """Whether one action for each view can be optimal in every belief that it leads to."""
        self.start_plans()
        search = BeliefSearch(self.grid)  # with a budget of its own
        search.plans = self.plans
        return search._find_reactive_optimum()

    def _search(self, root: Belief) -> Plan:
        """A* over shifts of the belief. A split is costed in full only once it looks the best."""
        size, seen = len(root), set()
        # Entries: bound on the total, cost still in doubt, tie-break, moves made, beliefs, longest.
        queue = [(self._bound(root), self._bound(root), 0, 0, [root], 0)]
        pushed = 0
        while True:
            total, doubt, _, moves, parts, longest = heapq.heappop(queue)
            if doubt == 0:
                return Plan(total, moves + longest)
            if len(parts) > 1:
                plans = [self.plan(part) for part in parts]
                total = moves * size + sum(plan.steps for plan in plans)
                pushed += 1
                heapq.heappush(queue, (total, 0, pushed, moves, [], max(p.longest for p in plans)))
            elif parts[0] not in seen:
                seen.add(parts[0])
                for _, after in self._moves(parts[0]):
                    doubt = sum(map(self._bound, after))
                    pushed += 1
                    entry = ((moves + 1) * size + doubt, doubt, pushed, moves + 1, after, 0)
                    heapq.heappush(queue, entry)

    def _find_reactive_optimum(self) -> bool:
        """Backtrack over the views, always fixing the one with the fewest actions left."""
        best: dict[Belief, dict[int, list[Belief]]] = {}
        stack: list[tuple[dict[int, int], list[Belief], set[Belief]]]
        stack = [({}, self._start_beliefs(), set())]
        while stack:
            policy, pending, followed = stack.pop()
            waiting: list[Belief] = []
            choices: dict[int, set[int]] = {}
            while pending:
                belief = pending.pop()
                self.budget.spend(_VISITS_PER_BELIEF)
                if belief not in best:
                    best[belief] = self._best_moves(belief)
                view = self.grid.views.item(next(iter(belief)))
                if view not in policy:
                    waiting.append(belief)
                    choices[view] = best[belief].keys() & choices.get(view, best[belief])
                elif policy[view] not in best[belief]:
                    break
                elif belief not in followed:
                    followed.add(belief)
                    pending += best[belief][policy[view]]
            else:
                if not choices:
                    return True
                view = min(choices, key=lambda view: len(choices[view]))
                self.budget.spend(len(followed) // 8)
                stack += [({**policy, view: a}, [*waiting], {*followed}) for a in choices[view]]
        return False

    def _best_moves(self, belief: Belief) -> dict[int, list[Belief]]:
        left = self.plan(belief).steps - len(belief)
        return {
            action: after
            for action, after in self._moves(belief)
            if sum(map(self._bound, after)) <= left
            and sum(self.plan(part).steps for part in after) == left
        }

    def _moves(self, belief: Belief) -> Iterator[tuple[int, list[Belief]]]:
        """Each move that is not blocked, with the beliefs that may follow: none after food."""
        cells = list(belief)
        self.budget.spend((len(cells) + _VISITS_PER_BELIEF) * len(self.grid.directions))
        for action, targets in enumerate(self.grid.next_cell[cells].T.tolist()):
            if self.grid.is_food[targets[0]]:
                yield action, []
            elif targets[0] != cells[0]:
                yield action, self._split(targets)

    def _start_beliefs(self) -> list[Belief]:
        return self._split(self.grid.starts.tolist())

    def _split(self, cells: Iterable[int]) -> list[Belief]:
        by_view, view_of = defaultdict(list), self.grid.views.item
        for cell in cells:
            by_view[view_of(cell)].append(cell)
        return list(map(frozenset, by_view.values()))

    def _bound(self, belief: Belief) -> int:
        return sum(map(self.grid.distances.item, belief))

"""A task's dynamics as plain arrays, for code that runs it without calling `step`.

`env.unwrapped.tables()` gives these for our own classes; a subclass may behave otherwise than
the tables that it inherits. Every random number is a
`u = env.unwrapped.np_random.random()`, in the order below. Energies and rewards are float64.
With `observe_body`, the perception is followed by `energy > threshold` and `energy / capacity`.

Grids. The state is `env.cell` (row * width + column), `env.eaten` and `env.energy`.

    reset    cell = starts[int(u * len(starts))]           drawn even if there is one start
             energy = start_energies[int(u * len(start_energies))]   drawn only if several
             observe
    step     if slip > 0, one draw: u < slip / 2 turns the action by -1, or else u < slip by +1,
                 modulo the number of actions
             target = next_cell[cell, action]
             change = (bump if target == cell else move) + meal[target]
             reward = (meal[target] if food_reward else change) / food
             cell, energy = target, min(max(energy + change, 0), capacity)
             eaten += ends[cell];  success = eaten == meals, or energy > 0 if meals is 0
             terminated = 0 < meals == eaten or energy <= 0
             after any meal but the last: cell = starts[int(u * len(starts))]
             observe, also on the last step
    observe  perception[cell]; if noise > 0, one draw for each bit in order: u < noise flips it

Questions. The state is `env.question` (a uint8 array of bits), `env.asked` (the number of
questions answered so far) and `env.energy`. The env draws questions ahead of time;
`give_back_draws()` undoes that.

    reset    asked, energy = 0, start;  ask
    step     address = the bits at address_positions, the most significant first
             answer = question[data_positions[address]], or that of the other `function`
             reward = action == answer, or if layered 0.1 * (2 * address + answer) + 0.3 * that
             energy = min(max(energy + (right or wrong), 0), capacity);  asked += 1
             terminated = asked >= questions or energy <= 0
             success = energy >= start
             ask, unless terminated: the last observation repeats the last question
    ask      ceil(n_bits / 53) draws; question[i] = (int(u[i // 53] * 2**53) >> (i % 53)) & 1
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MULTIPLEXER, PARITY, MAJORITY, CARRY = range(4)
LAYER, LAYERED_PREMIUM = 0.1, 0.3


class BodyTable(NamedTuple):
    """The fields of `lcs_gym.Body`."""

    capacity: float
    start: float
    threshold: float
    food: float
    move: float
    bump: float
    right: float
    wrong: float


class GridTables(NamedTuple):
    perception: NDArray[np.uint8]  # (cells, bits)
    next_cell: NDArray[np.int32]  # (cells, actions)
    meal: NDArray[np.float64]  # (cells,) energy eaten on entering
    ends: NDArray[np.bool_]  # (cells,)
    starts: NDArray[np.int32]
    start_energies: NDArray[np.float64]
    slip: float
    noise: float
    food_reward: bool
    observe_body: bool
    body: BodyTable
    meals: int  # 0 for no end


class QuestionTables(NamedTuple):
    function: int
    n_bits: int
    questions: int
    observe_body: bool
    body: BodyTable
    relevant: int = 0
    layered: bool = False
    address_positions: NDArray[np.int32] = np.zeros(0, np.int32)
    data_positions: NDArray[np.int32] = np.zeros(0, np.int32)  # (addresses,)

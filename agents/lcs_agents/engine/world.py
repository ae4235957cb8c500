"""Our own tasks inside compiled code. `lcs_gym.tables` states the dynamics that this follows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words, get_bit, pack, put_bit, words_for
from lcs_agents.engine.jit import kernel
from lcs_gym.tables import (
    CARRY,
    LAYER,
    LAYERED_PREMIUM,
    MULTIPLEXER,
    PARITY,
    BodyTable,
    GridTables,
    QuestionTables,
)

BITS_PER_DRAW = 53
STATUS = np.dtype(
    [
        *[(name, "f8") for name in (*BodyTable._fields, "slip", "noise", "energy", "total")],
        *[(name, "i8") for name in ("bits", "questions", "food_reward", "observe_body", "limit")],
        *[
            (name, "i8")
            for name in ("function", "relevant", "layered", "meals", "eaten", "episodes")
        ],
        *[(name, "i8") for name in ("cell", "asked", "elapsed", "in_episode", "steps", "drawn")],
    ]
)


class World(NamedTuple):
    """A grid or, if `status.questions` is set, a Boolean task. One type, so one compiled loop."""

    status: np.recarray
    views: Words
    next_cell: NDArray[np.int32]
    meal: NDArray[np.float64]
    ends: NDArray[np.bool_]
    starts: NDArray[np.int32]
    start_energies: NDArray[np.float64]
    question: Words
    address_positions: NDArray[np.int32]
    data_positions: NDArray[np.int32]
    recent: NDArray[np.float64]  # a ring of the latest episodes' returns and lengths


def new_world(
    tables: GridTables | QuestionTables, step_limit: int | None, views: Words | None = None
) -> World:
    """`views` are those of an earlier world with the same perceptions, which take long to pack."""

    def table(name: str, dtype: type, dimensions: int = 1) -> np.ndarray:
        return np.require(getattr(tables, name, np.zeros((0,) * dimensions)), dtype, ["C", "W"])

    if views is None:
        views = pack(table("perception", np.uint8, 2)).ravel()
    bits = tables.perception.shape[1] if isinstance(tables, GridTables) else tables.n_bits
    status = np.zeros(1, STATUS)
    for name, value in (tables._asdict() | tables.body._asdict()).items():
        if name in (STATUS.names or ()):
            status[name] = value
    status["bits"], status["limit"] = bits, step_limit or -1
    return World(
        status=status,  # type: ignore[arg-type]
        views=views,
        recent=np.zeros((100, 2)),
        next_cell=table("next_cell", np.int32, 2),
        meal=table("meal", np.float64),
        ends=table("ends", np.bool_),
        starts=table("starts", np.int32),
        start_energies=table("start_energies", np.float64),
        question=np.zeros(words_for(bits), np.int64),
        address_positions=table("address_positions", np.int32),
        data_positions=table("data_positions", np.int32),
    )


def most_draws_a_step(world: World) -> int:
    """With the reset that may come before it."""
    status = world.status[0]
    if status["questions"]:
        return int(min(status["questions"], 2) * -(-status["bits"] // BITS_PER_DRAW))
    return int(4 + 2 * status["bits"] * (status["noise"] > 0))


@kernel
def draw(world: World, draws: NDArray[np.float64]) -> float:
    world.status[0].drawn += 1
    return float(draws[world.status[0].drawn - 1])


@kernel
def ask(world: World, draws: NDArray[np.float64]) -> None:
    question, bits = world.question, world.status[0].bits
    for word in range(len(question)):
        question[word] = 0
    for first in range(0, bits, BITS_PER_DRAW):
        count, shift = min(BITS_PER_DRAW, bits - first), first & 63
        chunk = int(draw(world, draws) * 2.0**BITS_PER_DRAW) & ((1 << count) - 1)
        question[first >> 6] |= chunk << shift
        if shift + count > 64:
            question[(first >> 6) + 1] |= chunk >> (64 - shift)


@kernel
def set_down(world: World, draws: NDArray[np.float64]) -> None:
    world.status[0].cell = world.starts[int(draw(world, draws) * len(world.starts))]


@kernel
def right_answer(world: World, address: int) -> int:
    status, question, ones = world.status[0], world.question, 0
    if status.function == MULTIPLEXER:
        return get_bit(question, world.data_positions[address])
    if status.function == CARRY:
        for position in range(status.bits // 2):
            if get_bit(question, position) == get_bit(question, status.bits // 2 + position):
                return get_bit(question, position)
        return 0
    for position in range(status.relevant):
        ones += get_bit(question, position)
    return ones % 2 if status.function == PARITY else int(2 * ones > status.relevant)


@kernel
def reset_world(world: World, draws: NDArray[np.float64]) -> None:
    status = world.status[0]
    status.elapsed, status.in_episode, status.total = 0, 1, 0.0
    if status.questions:
        status.asked, status.energy = 0, status.start
        ask(world, draws)
        return
    status.eaten = 0
    set_down(world, draws)
    energies = world.start_energies
    status.energy = energies[int(draw(world, draws) * len(energies)) if len(energies) > 1 else 0]


@kernel
def step_world(world: World, action: int, draws: NDArray[np.float64]) -> tuple[float, bool, bool]:
    """The reward, terminated and truncated."""
    status = world.status[0]
    if status.questions:
        address = 0
        for position in world.address_positions:
            address = 2 * address + get_bit(world.question, position)
        answer = right_answer(world, address)
        reward, change = (1.0, status.right) if action == answer else (0.0, status.wrong)
        if status.layered:
            reward = LAYER * (2 * address + answer) + LAYERED_PREMIUM * reward
        status.asked += 1
        done = status.asked >= status.questions
    else:
        if status.slip > 0:
            luck, moves = draw(world, draws), world.next_cell.shape[1]
            turn = -1 if luck < status.slip / 2 else 1 if luck < status.slip else 0
            action = (action + turn) % moves
        target = world.next_cell[status.cell, action]
        change = (status.bump if target == status.cell else status.move) + world.meal[target]
        reward = (world.meal[target] if status.food_reward else change) / status.food
        status.cell, status.eaten = target, status.eaten + world.ends[target]
        done = 0 < status.meals <= status.eaten
        if world.ends[target] and not done:
            set_down(world, draws)
    status.energy = min(max(status.energy + change, 0.0), status.capacity)
    status.elapsed += 1
    status.steps += 1
    terminated, truncated = done or status.energy <= 0, 0 < status.limit <= status.elapsed
    status.in_episode = not (terminated or truncated)
    status.total += reward
    if not status.in_episode:
        entry = world.recent[status.episodes % len(world.recent)]
        entry[0], entry[1] = status.total, status.elapsed
        status.episodes += 1
    if status.questions and not terminated:
        ask(world, draws)
    return reward, terminated, truncated


@kernel
def look(world: World, situation: Words, draws: NDArray[np.float64]) -> None:
    """Make the situation what the animal perceives, with an empty memory."""
    status = world.status[0]
    for word in range(len(situation)):
        situation[word] = 0
    if status.questions:
        copy_words(situation, world.question)
    else:
        situation[0] = world.views[status.cell]
        if status.noise > 0:
            for position in range(status.bits):
                situation[0] ^= int(draw(world, draws) < status.noise) << position
    if status.observe_body:
        put_bit(situation, status.bits, int(status.energy > status.threshold))

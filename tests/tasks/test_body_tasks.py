"""Hunger, Forage and the two long Tolman tasks."""

import gymnasium as gym
import numpy as np
import pytest

import lcs_gym  # noqa: F401 - registers the tasks

TO_SMALL, TO_LARGE = "WN", "EENE"
PATHS = {1: "NNNNNN", 2: "NWWNNEENNN", 3: "NEEEENNNNNWWWW"}


def walk(env, route, options=None):
    """The return, whether the episode ended, and the last info."""
    env.reset(options=options)
    total = 0.0
    for letter in route:
        _, reward, terminated, _, info = env.step("NESW".index(letter))
        total += reward
        if terminated:
            break
    return total, terminated, info


def toward_food(env):
    task = env.unwrapped
    return int(task.grid.distances[task.grid.next_cell[task.cell]].argmin())


def test_hunger_starves_exactly_the_hungry_on_the_way_to_the_large_meal():
    env = gym.make("Hunger-v0")
    vitals = []
    for options in env.unwrapped.evaluation_starts():
        vitals.append(env.reset(options=options)[1]["vital"])
        assert walk(env, TO_SMALL, options)[2]["is_success"]
        _, ended, info = walk(env, TO_LARGE, options)
        assert ended and info["is_success"] == vitals[-1]
    assert set(vitals) == {0, 1}


@pytest.mark.parametrize("reward", ["energy", "food"])
def test_hunger_optima_are_those_of_the_two_routes(reward):
    env = gym.make("Hunger-v0", reward=reward)
    task = env.unwrapped
    returns = np.array(
        [[walk(env, way, o)[0] for way in (TO_SMALL, TO_LARGE)] for o in task.evaluation_starts()]
    )
    sated = [options["energy"] > task.body.threshold for options in task.evaluation_starts()]
    assert task.optimal_return == pytest.approx(np.where(sated, *returns.T[::-1]).mean())
    assert task.optimal_return_without_vital == pytest.approx(returns.mean(axis=0).max())
    assert task.optimal_return_without_vital <= 0.8 * task.optimal_return


def test_the_way_to_the_large_meal_has_no_return():
    env = gym.make("Hunger-v0")
    walk(env, "EW", {"energy": 200})
    assert env.unwrapped.position == (2, 3)


def test_hunger_has_no_optimum_under_slip():
    task = gym.make("Hunger-v0", slip=0.1).unwrapped
    assert task.optimal_return is task.optimal_return_without_vital is task.optimal_steps is None


def life(policy, seed):
    env = gym.make("Forage-v0")
    env.reset(seed=seed)
    env.action_space.seed(seed)
    meals = 0
    while True:
        _, reward, terminated, truncated, info = env.step(policy(env))
        meals += reward > 0
        if terminated or truncated:
            return meals, terminated, info["is_success"]


def sitter(env):
    """Eat what is in reach, and otherwise keep to the spot as well as the map allows."""
    task = env.unwrapped
    if task.grid.distances[task.cell] == 1:
        return toward_food(env)
    return int(task.grid.distances[task.grid.next_cell[task.cell]].argmax())


@pytest.mark.parametrize("seed", range(10))
def test_only_a_forager_lives(seed):
    meals, starved, success = life(toward_food, seed)
    assert meals == pytest.approx(500 / 1.6875, rel=0.07) and success and not starved
    assert life(lambda env: env.action_space.sample(), seed)[1:] == (True, False)
    assert life(sitter, seed)[1:] == (True, False)


def test_a_meal_adds_to_the_energy_and_moves_the_forager():
    env, places = gym.make("Forage-v0"), set()
    for seed in range(200):
        env.reset(seed=seed, options={"start": (0, 3), "energy": 77})
        _, reward, terminated, _, info = env.step(4)
        assert (reward, terminated, info["energy"]) == (0.9, False, 95)
        places.add(env.unwrapped.position)
    assert places == set(env.unwrapped.starts)


def honzik_route():
    env, route, at_junction = gym.make("TolmanHonzik-v0"), "", []
    env.reset()
    while not env.unwrapped.grid.is_food[env.unwrapped.cell]:
        if env.unwrapped.position in env.unwrapped.choice_points:
            at_junction.append(len(route))
        route += "NESW"[toward_food(env)]
        env.step(toward_food(env))
    return route, at_junction


def test_honzik_has_14_distinct_junctions_with_the_recorded_turns():
    route, at_junction = honzik_route()
    turns = ["?R?L"["NESW".index(route[i]) - "NESW".index(route[i - 1])] for i in at_junction]
    assert "".join(turns) == "RLLRRLRRLRRLLR"
    task = gym.make("TolmanHonzik-v0").unwrapped
    assert task.facts.perceptions == task.facts.cells and task.optimal_steps == len(route)


def test_honzik_counts_each_entry_into_a_blind_alley():
    route, at_junction = honzik_route()
    back = dict(zip("NESW", "SWNE", strict=True))
    # At each junction: into the alley, against its end, and out again.
    erring = [(back[c] * 2 + c) * (i in at_junction) + c for i, c in enumerate(route)]
    env = gym.make("TolmanHonzik-v0")
    assert walk(env, "".join(erring))[2]["errors"] == 14
    assert walk(env, route)[2]["errors"] == 0


def test_a_door_closes_behind_each_junction():
    env = gym.make("TolmanHonzik-v0")
    walk(env, "NEW")
    assert env.unwrapped.position == (10, 3)


@pytest.mark.parametrize("first, fed", [(1, [1, 1, 1]), (3, [0, 0, 1]), (None, [0, 0, 0])])
def test_the_goal_box_ends_the_episode_fed_or_not(first, fed):
    env, (route, _) = gym.make("TolmanHonzik-v0", food_from_episode=first), honzik_route()
    for episode, expected in enumerate(fed, 1):
        env.reset(seed=0)  # resets that follow no step do not count
        total, ended, info = walk(env, route)
        assert ended and info["is_success"] and env.unwrapped.episode == episode
        assert (total > 0) == info["fed"] == expected
    assert (env.unwrapped.optimal_return is None) == (first != 1)


@pytest.mark.parametrize("task_id", ["TolmanHonzik-v0", "TolmanDetour-v0"])
def test_a_rat_outlives_the_step_limit(task_id):
    env = gym.make(task_id)
    _, ended, info = walk(env, "S" * env.spec.max_episode_steps)
    assert not ended and info["energy"] > 0


@pytest.mark.parametrize(
    "block, open_paths", [(None, [1, 2, 3]), ("short", [2, 3]), ("shared", [3])]
)
def test_a_block_closes_its_paths(block, open_paths):
    moved = gym.make("TolmanDetour-v0", block="shared")
    walk(moved, PATHS[1])
    moved.unwrapped.place_block(block)
    for env in (moved, gym.make("TolmanDetour-v0", block=block)):
        ends = {path: walk(env, route)[2] for path, route in PATHS.items()}
        assert [info["path"] for info in ends.values() if info["is_success"]] == open_paths
        assert env.unwrapped.optimal_steps == len(PATHS[open_paths[0]])
        assert env.unwrapped.facts.perceptions == env.unwrapped.facts.cells


def test_a_block_waits_for_the_next_episode_and_is_then_seen():
    env = gym.make("TolmanDetour-v0")
    free, _ = env.reset(options={"start": (3, 3)})
    env.unwrapped.place_block("shared")
    assert not env.step(0)[2] and env.step(0)[2]
    blocked, _ = env.reset(options={"start": (3, 3)})
    assert (list(free[:2]), list(blocked[:2])) == ([0, 0], [1, 0])
    with pytest.raises(ValueError, match="block is 'B'"):
        env.unwrapped.place_block("B")


def test_the_detour_is_the_first_choice_after_meeting_the_block():
    env = gym.make("TolmanDetour-v0", block="shared")
    assert walk(env, "NWE")[2]["detour"] == 0
    assert walk(env, "NNNNSSSE")[2]["detour"] == 3
    info = walk(env, "NNNNSSSWEE")[2]
    assert (info["detour"], info["path"]) == (2, 3)

"""Small plants of the kind that users bring. Importing this registers `plants/Heater-v0` and so on.

Each one's `reference` is a good policy, as typed rules. Run this file to score them.
"""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class Plant(gym.Env):
    """A subclass supplies `start`, `advance` and `readings`."""

    observation_space: spaces.Box
    reference: str
    time_limit: int

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.has_ended = False
        self.start()
        return np.array(self.readings(), self.observation_space.dtype), {}

    def step(self, action: Any) -> Step:
        reward = float(self.advance(action))
        obs = np.array(self.readings(), self.observation_space.dtype)
        return obs, reward, bool(self.has_ended), False, {}

    def start(self) -> None:
        """Draw the state in which an episode begins."""
        raise NotImplementedError

    def advance(self, action: Any) -> float:
        """Move on by one step, and return its reward. Set `has_ended` to end the episode."""
        raise NotImplementedError

    def readings(self) -> Any:
        raise NotImplementedError


def box(*bounds: tuple[float, float]) -> spaces.Box:
    low, high = np.array(bounds, np.float32).T
    return spaces.Box(low, high)


class Heater(Plant):
    """Keep a vessel at its setpoint, although heat lags by `delay` steps and the room is unseen.

    The reward is minus the error. The reference returns about -330.
    """

    observation_names = ("temp", "setpoint")
    action_names = ("power",)
    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = box((0, 1))
    reference = "always: power = 0.057 setpoint - 0.04 temp - 0.33"
    time_limit = 150

    def __init__(self, delay: int = 5) -> None:
        self.delay = delay

    def start(self) -> None:
        self.temp = self.np_random.uniform(25, 45)
        self.setpoint = self.np_random.uniform(35, 55)
        self.room = self.np_random.uniform(10, 30)
        self.pipe = deque([0.0] * self.delay)

    def advance(self, action: Any) -> float:
        self.pipe.append(min(max(float(action[0]), 0), 1))
        settles_at = self.room + 60 * self.pipe.popleft()
        self.temp += (settles_at - self.temp) / 20
        return -abs(self.temp - self.setpoint)

    def readings(self) -> Any:
        return self.np_random.normal(self.temp, 0.05), self.setpoint


class Breaker(Plant):
    """Bring a current to 0. Nine tenths of the voltage's range trip the circuit, which costs 10.

    Other steps cost the size of the current. A voltage of 0 returns about -5, the reference 0.
    """

    observation_names = ("current",)
    action_names = ("voltage",)
    observation_space = box((-1, 1))
    action_space = box((-1, 1))
    reference = "always: voltage = -0.1 current"
    time_limit = 100

    def start(self) -> None:
        self.current = self.np_random.uniform(-0.1, 0.1)

    def advance(self, action: Any) -> float:
        self.current += 10 * float(action[0])
        self.has_ended = abs(self.current) > 1
        return -10 if self.has_ended else -abs(self.current)

    def readings(self) -> Any:
        return np.clip([self.current], -1, 1)


class Battery(Plant):
    """Cut three days' electricity bill for a house with solar panels and 10 kWh of storage.

    Power is cheap at night and dear in the evening. Idling returns about -20, the reference -10.
    """

    observation_names = ("hour", "charge_left", "price", "net_load")
    action_names = ("idle", "charge", "discharge")
    observation_space = box((0, 23), (0, 10), (0, 1), (-6, 6))
    action_space = spaces.Discrete(3)
    reference = """
    if price < 0.15: charge
    else if hour > 16.5: discharge
    otherwise: idle
    """
    time_limit = 72

    CAPACITY, MOST_POWER, EFFICIENCY, EXPORT_PRICE = 10, 3, 0.95, 0.05
    TARIFF = np.repeat([0.10, 0.25, 0.45, 0.25], [6, 11, 4, 3])  # hour by hour, as is the demand
    DEMAND = np.repeat([0.5, 1.3, 0.5, 2.3, 0.5], [7, 2, 8, 5, 2])

    def start(self) -> None:
        self.stored = self.np_random.uniform(2, 5)
        self.solar_peak = self.np_random.uniform(0, 2)
        self._begin_hour(0)

    def advance(self, action: Any) -> float:
        from_grid = self.net_load
        if self.action_names[action] == "charge":
            power = min(self.MOST_POWER, (self.CAPACITY - self.stored) / self.EFFICIENCY)
            self.stored = min(self.stored + power * self.EFFICIENCY, self.CAPACITY)
            from_grid += power
        elif self.action_names[action] == "discharge" and self.net_load > 0:
            power = min(self.MOST_POWER, self.stored * self.EFFICIENCY, self.net_load)
            self.stored = max(self.stored - power / self.EFFICIENCY, 0)
            from_grid -= power
        cost = from_grid * (self.price if from_grid > 0 else self.EXPORT_PRICE)
        self._begin_hour((self.hour + 1) % 24)
        return -cost

    def readings(self) -> Any:
        return self.hour, self.stored, self.price, self.net_load

    def _begin_hour(self, hour: int) -> None:
        self.hour = hour
        self.price = self.np_random.normal(self.TARIFF[hour], 0.01)
        demand = self.DEMAND[hour] + abs(self.np_random.normal(0, 0.2))
        daylight = np.sin(np.pi * (hour - 7) / 11) if 7 <= hour <= 18 else 0
        self.net_load = demand - self.solar_peak * daylight


class Machine(Plant):
    """Maintain a machine before it breaks down. Only vibration and temperature hint at its wear.

    A mask allows `replace` with a spare in stock, and an order without one. A masked action runs
    the machine. The reference returns about 60.
    """

    observation_names = ("vibration", "temperature", "humidity", "voltage", "spare")
    action_names = ("run", "service", "replace", "order a spare")
    observation_space = box((0, 10), (20, 120), (0, 100), (200, 260), (0, 1))
    action_space = spaces.Discrete(4)
    reference = """
    if vibration < 3.8: run
    else if spare > 0.5: replace
    otherwise: order a spare
    """
    time_limit = 100

    def action_masks(self) -> np.ndarray:
        return np.array([True, True, self.has_spare, not self.has_spare])

    def start(self) -> None:
        self.wear = self.np_random.uniform(0, 0.3)
        self.has_spare = False

    def advance(self, action: Any) -> float:
        job = self.action_names[action] if self.action_masks()[action] else "run"
        if job == "service":
            self.wear *= 0.6
            return -2
        if job == "replace":
            self.wear, self.has_spare = 0, False
            return -1.5
        income = 1 - self.wear / 2
        if job == "order a spare":
            self.has_spare = True
            income -= 1
        self.wear = min(self.wear + self.np_random.exponential(0.04), 1)
        if self.np_random.random() < self.wear**6:  # a breakdown, after which it is as new
            self.wear = 0
            return -20
        return income

    def readings(self) -> Any:
        truth = 1 + 7 * self.wear, 50 + 40 * self.wear, 50, 230, self.has_spare
        noisy = self.np_random.normal(truth, (0.5, 5, 15, 5, 0))
        return noisy.clip(self.observation_space.low, self.observation_space.high)


class Inventory(Plant):
    """Restock a shelf of 20 with up to 10 items a day, for 4 customers a day on average.

    A delivery has a fixed fee, so few large orders pay best. The reference returns about 240.
    """

    observation_space = spaces.Box(0, 20, (1,), np.int64)
    action_space = spaces.Discrete(11)
    reference = """
    if obs <= 2: 9
    otherwise: 0
    """
    time_limit = 50

    def start(self) -> None:
        self.stock = int(self.np_random.integers(11))

    def advance(self, action: Any) -> float:
        ordered = int(action)
        cost = 4 + 2 * ordered if ordered else 0
        self.stock = min(self.stock + ordered, 20)
        sales = min(self.np_random.poisson(4), self.stock)
        self.stock -= sales
        return 4 * sales - cost - 0.3 * self.stock

    def readings(self) -> Any:
        return [self.stock]


class Dock(Plant):
    """Bring a boat to a dock at (0, 0), across an unseen current that differs in each episode.

    The reward is the fall of the distance, less a small cost of thrust. Arriving slowly pays 10
    and ends the episode. Drifting returns about -1, and the reference about 17.
    """

    observation_names = ("x", "y", "x_speed", "y_speed")
    action_names = ("x_thrust", "y_thrust")
    observation_space = spaces.Box(-np.inf, np.inf, (4,))
    action_space = box((-1, 1), (-1, 1))
    reference = "always: x_thrust = -x - 5 x_speed, y_thrust = -y - 5 y_speed"
    time_limit = 150

    DRAG, PUSH, THRUST_COST = 0.05, 0.03, 0.01
    NEAR, SLOW, PRIZE = 0.3, 0.05, 10

    def start(self) -> None:
        bearing = self.np_random.uniform(0, 2 * np.pi)
        self.place = self.np_random.uniform(5, 10) * np.array([np.cos(bearing), np.sin(bearing)])
        self.velocity = self.np_random.uniform(-0.1, 0.1, 2)
        self.current = self.np_random.uniform(-0.05, 0.05, 2)

    def advance(self, action: Any) -> float:
        thrust, before = np.clip(action, -1, 1), np.hypot(*self.place)
        self.velocity += self.PUSH * thrust + self.DRAG * (self.current - self.velocity)
        self.place += self.velocity
        distance = np.hypot(*self.place)
        self.has_ended = distance < self.NEAR and np.hypot(*self.velocity) < self.SLOW
        cost = self.THRUST_COST * (thrust @ thrust)
        return before - distance - cost + self.PRIZE * self.has_ended

    def readings(self) -> Any:
        return *self.place, *self.velocity


class SwingUp(Plant):
    """Swing a hanging pendulum up with a weak motor. Only steps near the top pay, and torque costs.

    Doing nothing returns 0, and the reference about 65.
    """

    observation_names = ("height", "side", "spin")
    action_names = ("torque",)
    observation_space = box((-1, 1), (-1, 1), (-8, 8))
    action_space = box((-2, 2))
    reference = """
    if height > 0.8: torque = -10 side - 2 spin
    otherwise: torque = spin
    """
    time_limit = 200

    def start(self) -> None:
        self.angle, self.spin = np.pi + self.np_random.uniform(-0.1, 0.1), 0.0

    def advance(self, action: Any) -> float:
        torque = min(max(float(action[0]), -2), 2)
        self.spin = min(max(self.spin + 0.75 * np.sin(self.angle) + 0.15 * torque, -8), 8)
        self.angle += 0.05 * self.spin
        return (np.cos(self.angle) > 0.9) - 0.01 * torque**2

    def readings(self) -> Any:
        return np.cos(self.angle), np.sin(self.angle), self.spin


class Cruise(Plant):
    """Hold a speed against a slope that is not measured, and differs in each episode.

    The reward is minus the squared error. The reference returns about -3.
    """

    observation_names = ("speed", "wanted")
    action_names = ("pedal",)
    observation_space = box((0, 60), (10, 30))
    action_space = box((-1, 1))
    reference = "always: pedal = 2 wanted - 2 speed + 0.2"
    time_limit = 100

    def start(self) -> None:
        self.wanted, self.slope = self.np_random.uniform([10, -0.4], [30, 0.4])
        self.speed = self.wanted + self.np_random.uniform(-2, 2)

    def advance(self, action: Any) -> float:
        self.speed += 0.5 * (min(max(float(action[0]), -1), 1) - self.slope) - self.speed**2 / 5000
        return -((self.speed - self.wanted) ** 2)

    def readings(self) -> Any:
        return self.np_random.normal(self.speed, 0.02), self.wanted


class ShapedAcrobot(gym.Wrapper):
    """Acrobot that also pays the rise of its tip, as users add to speed learning up."""

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(gym.make("Acrobot-v1"))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        obs, info = self.env.reset(seed=seed, options=options)
        self.height = self._height(obs)
        return obs, info

    def step(self, action: Any) -> Any:
        obs, reward, *others = self.env.step(action)
        before, self.height = self.height, self._height(obs)
        return obs, float(reward) + 20 * (self.height - before), *others

    def _height(self, obs: np.ndarray) -> float:
        return float(obs[1] * obs[3] - obs[0] * (1 + obs[2]))


gym.register("plants/ShapedAcrobot-v0", f"{__name__}:ShapedAcrobot")
PLANTS = {f"plants/{kind.__name__}-v0": kind for kind in Plant.__subclasses__()}
for task, kind in PLANTS.items():
    gym.register(task, f"{__name__}:{kind.__name__}", max_episode_steps=kind.time_limit)

if __name__ == "__main__":
    from showing import header, row

    from lcs_agents import ShortPolicy, evaluate

    header("task", "the reference's return, over 500 episodes")
    for task, kind in PLANTS.items():
        row(task, evaluate(ShortPolicy(task, kind.reference), task, 500).mean_return)

"""Gymnasium tasks from the classifier-system literature. Importing the package registers them."""

from lcs_gym.body import Body
from lcs_gym.catalog import TASKS, register_tasks
from lcs_gym.limits import OutOfReachWarning

__all__ = ["TASKS", "Body", "OutOfReachWarning"]

register_tasks()

"""Gymnasium tasks from the classifier-system literature. Importing the package registers them."""

from lcs_gym.body import Body
from lcs_gym.catalog import TASKS, register_tasks

__all__ = ["TASKS", "Body"]

register_tasks()

"""Comparing agents: runs, their stored results, statistics and the report.

Import from the modules, so that only what is used gets loaded:

    defaults, tasks, agents, baselines    what is compared
    hyperparameters, fitting              the baselines' settings, for a task and a budget
    run, sweep                            training and scoring
    experiment, store                     what goes in and what is kept
    statistics, unbounded, results        judging
    report                                all that is drawn or printed
"""

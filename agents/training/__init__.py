"""Training: the learners, the loop that runs them, and the export of users' own models.

`run` has the training loop, and `learner` says how to add an algorithm. A learner sees only the
rounds that it is dealt: an import contract keeps this subpackage from the solver.
"""

"""The learners. They see only the rounds that they are dealt: none can import the solver.

Other rooms may use `run`, `settings`, `tuning`, `random_tables` and `export`.
"""

"""Training: the learners, the loop that runs them, and the export of users' own models."""

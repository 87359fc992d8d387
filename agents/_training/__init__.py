"""The learners. They see only the rounds that they are dealt: nothing here uses the solver."""

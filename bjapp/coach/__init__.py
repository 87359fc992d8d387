"""Advice, judgement, review and drills, with no screen code. Other rooms may use every module."""

"""Advice, judgement, review and drills. There is no screen code here."""

"""Saved play, and what it adds up to. Other rooms may use every module here."""

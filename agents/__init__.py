"""Blackjack agents, and the functions that load, train and evaluate them. See docs/agents.md."""

import lazy_loader

# `__init__.pyi` lists the names. They load lazily, because importing Numba is slow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

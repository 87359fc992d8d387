"""Who plays: baselines, trained agents, training and evaluation. See docs/agents.md."""

import lazy_loader

# `__init__.pyi` lists the names. Loading them lazily spares Numba's import until it is needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

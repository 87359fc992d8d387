"""Blackjack: the rules, a table, Gymnasium environments and an exact solver.

Importing this package registers its environments. The public names are those in `__all__` here
and in `bjenv.solver`, `bjenv.wrappers`, `bjenv.multiseat` and `bjenv.sb3`.
"""

import gymnasium
import lazy_loader

__version__ = "0.2.0"
# `__init__.pyi` lists the names. Loading them lazily spares Numba's import until it is needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The env checks its own calls, so it goes without the two wrappers that would slow every step.
for _version in (0, 1):
    gymnasium.register(
        f"bjenv/Blackjack-v{_version}",
        entry_point="bjenv:BlackjackEnv",
        vector_entry_point="bjenv:BlackjackVectorEnv",
        kwargs={"version": _version} if _version else {},
        order_enforce=False,
        disable_env_checker=True,
    )
gymnasium.register("bjenv/Textbook-v0", entry_point="bjenv:TextbookEnv")

"""Blackjack: the rules, a table, Gymnasium environments and an exact solver.

Importing this package registers `bjenv/Blackjack-v1`, `bjenv/Blackjack-v0` and `bjenv/Textbook-v0`
with Gymnasium. The public names are those in `__all__` here and in `bjenv.solver`,
`bjenv.wrappers`, `bjenv.multiseat` and `bjenv.sb3`.
"""

import gymnasium
import lazy_loader

__version__ = "0.2.0"
# `__init__.pyi` lists the public names. They are loaded lazily, because Numba is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

for _version in (0, 1):
    gymnasium.register(
        f"bjenv/Blackjack-v{_version}",
        entry_point="bjenv:BlackjackEnv",
        vector_entry_point="bjenv:BlackjackVectorEnv",
        kwargs={"version": _version} if _version else {},
        # The env checks its own calls, and these two wrappers would slow every step.
        order_enforce=False,
        disable_env_checker=True,
    )
gymnasium.register("bjenv/Textbook-v0", entry_point="bjenv:TextbookEnv")

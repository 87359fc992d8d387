"""Blackjack: the rules, a table, Gymnasium environments and an exact solver.

Importing this package registers `bjenv/Blackjack-v1`, `bjenv/Textbook-v0` and the five benchmark
tasks with Gymnasium. The public names are those in `__all__` here and in `bjenv.solver`,
`bjenv.wrappers`, `bjenv.multiseat` and `bjenv.sb3`.
"""

import gymnasium
import lazy_loader

__version__ = "0.3.0"
# `__init__.pyi` lists the public names. They are loaded lazily, because Numba is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register(name: str, entry_point: str, **kwargs: object) -> None:
    gymnasium.register(
        f"bjenv/{name}",
        entry_point=entry_point,
        vector_entry_point="bjenv:BlackjackVectorEnv",
        kwargs=kwargs,
        # The env checks its own calls, and these two wrappers would slow every step.
        order_enforce=False,
        disable_env_checker=True,
    )


_register("Blackjack-v1", "bjenv:BlackjackEnv", version=1)
for _task in ("play", "bet", "memory", "bankroll", "transfer"):  # tasks.py defines them
    _register(f"{_task.title()}-v0", "bjenv.envs.single:TaskEnv", task=_task)
gymnasium.register(
    "bjenv/Textbook-v0",
    entry_point="bjenv:TextbookEnv",
    vector_entry_point="bjenv.envs.textbook_vector:TextbookVectorEnv",
)

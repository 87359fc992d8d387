"""Run one recipe of docs/libraries.md with its real library. `.ci/installs` runs this for each."""

import re
import runpy
import sys
from pathlib import Path

import bjenv

library = sys.argv[1]
page = (Path(__file__).parents[1] / "docs" / "libraries.md").read_text("utf-8")
recipe = re.search(rf"^## {library}\n.*?^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]

# Every action of the training is counted on its way into the env.
was_illegal, step = [], bjenv.BlackjackEnv.step


def counted_step(env, action):
    result = step(env, action)
    was_illegal.append(result[4]["illegal_action"])
    return result


bjenv.BlackjackEnv.step = counted_step
names = {}
if library == "CleanRL":
    flags = "--env-id bjenv:bjenv/Play-v0 --total-timesteps 3000 --learning-starts 500"
    sys.argv = ["dqn.py", *flags.split()]
    names = runpy.run_module("cleanrl.dqn", run_name="__main__")
exec(recipe, names)
result = names["result"]
assert len(was_illegal) >= 2000
assert result.rounds == 10_000
if library != "CleanRL":
    assert (sum(was_illegal), result.illegal_actions) == (0, 0)
print(f"{library}: {sum(was_illegal)} of {len(was_illegal)} actions were illegal; {result}")

"""Step the envs and play a round on the web table. `.ci/installs` runs this with each install."""

import importlib.resources
import json
import subprocess
import sys
import urllib.request

import gymnasium as gym
from websockets.sync.client import connect

import agents
import bjenv

assert all((importlib.resources.files(name) / "py.typed").is_file() for name in (agents, bjenv))

agent = agents.load("ppo")
env = gym.make("bjenv/Blackjack-v1", render_mode="rgb_array")
observation, info = env.reset(seed=0)
terminated = False
while not terminated:
    action, _ = agent.predict(observation, action_masks=info["action_mask"])
    observation, _, terminated, _, info = env.step(action)
assert env.render().any()
envs = gym.make_vec("bjenv/Blackjack-v1", 8)
observations, infos = envs.reset(seed=0)
assert envs.step(infos["action_mask"].argmax(axis=1))[0].shape == observations.shape

command = [sys.argv[1], "play", "--web", "--no-browser", "--port", "0", "--cards", "10 9 10 8"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        link = server.stdout.readline().split()[-1].partition("?")[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in ("", "static/main.js", "static/felt.css"):
            assert opener.open(link + path).read()
        cookie = {"Cookie": "bjenv_browser=" + "0" * 32}
        with connect(f"ws{link[4:]}ws", additional_headers=cookie, proxy=None) as socket:
            messages = (json.loads(socket.recv(timeout=60)) for _ in range(60))
            tables = (message["table"] for message in messages if "table" in message)
            table = next(tables)
            for action in ({"type": "bet", "amount": "10"}, {"type": "move", "move": "stand"}):
                step = table["step"]
                socket.send(json.dumps(action | {"id": action["type"], "step": step}))
                table = next(table for table in tables if table["step"] != step)
            assert table["seats"][0]["won"] == 10
    finally:
        server.terminate()

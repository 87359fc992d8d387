"""Score a chat model on Play-v0, and print its strategy chart.

    python examples/chat_model.py HuggingFaceTB/SmolLM2-135M-Instruct
    python examples/chat_model.py NAME --url http://127.0.0.1:8000/v1

The first needs `transformers`. The second needs `openai`, and sends $OPENAI_API_KEY to the URL.
"""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import agents

Ask = Callable[[list[Any]], list[str]]


def local_model(name: str, max_tokens: int) -> Ask:
    import transformers

    generate = transformers.pipeline("text-generation", name)
    assert generate.tokenizer
    generate.tokenizer.padding_side = "left"

    def ask(chats: list[Any]) -> list[str]:
        outputs: Any = generate(chats, max_new_tokens=max_tokens, do_sample=False, batch_size=16)
        return [output[0]["generated_text"][-1]["content"] for output in outputs]

    return ask


def served_model(name: str, max_tokens: int, url: str) -> Ask:
    import openai

    client = openai.OpenAI(base_url=url, api_key=os.environ.get("OPENAI_API_KEY", "none"))

    def reply(chat: Any) -> str:
        response = client.chat.completions.create(
            model=name, messages=chat, max_completion_tokens=max_tokens
        )
        return response.choices[0].message.content or ""

    def ask(chats: list[Any]) -> list[str]:
        with ThreadPoolExecutor(8) as threads:
            return list(threads.map(reply, chats))

    return ask


def print_score(label: str, policy: Any) -> None:
    result = agents.evaluate(policy, task="play")
    print(
        f"{label}: return {result.task_return:+.4f} ± {result.task_return_stderr:.4f}, "
        f"regret {result.regret:.4f}, {result.prompts:,} prompts, "
        f"{result.unreadable_share:.1%} unreadable"
    )


def print_chart(policy: Any) -> None:
    chart = agents.chart(policy, "CSM")  # the table of Play-v0, so most of its replies are cached
    for section in ("hard", "soft", "pairs"):
        print(f"\n{section:>5} ", *(f"{up:<3}" for up in [*range(2, 11), "A"]))
        for hand, cells in getattr(chart, section).items():
            print(f"{'A' if hand == 1 else hand:>5} ", *(f"{cell:<3}" for cell in cells))
    print("\nStand, Hit, Double, sPlit, and then the next choice. An unreadable reply stands.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face or at --url, or a folder")
    parser.add_argument("--url", help="the address of a server with OpenAI's chat interface")
    parser.add_argument("--max-tokens", type=int, default=1024, help="the longest reply")
    args = parser.parse_args()
    if args.url:
        ask = served_model(args.model, args.max_tokens, args.url)
    else:
        ask = local_model(args.model, args.max_tokens)
    policy = agents.text.policy(ask, observe="hand")
    print_score(args.model, policy)
    print_chart(policy)

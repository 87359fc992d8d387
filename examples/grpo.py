"""Fine-tune a small chat model on Play-v0 with TRL's GRPO, and score it before and after.

    python examples/grpo.py --bf16

The rewards are exact: they come from the solver, and not from the results of rounds. This needs
`trl`. Leave out --bf16 on a processor without bfloat16 instructions.
"""

import argparse
import time
from typing import Any

import datasets
import torch
import transformers
import trl
from chat_model import print_chart, print_score

import agents

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS_PER_STEP, GROUP_SIZE = 4, 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=240)
parser.add_argument("--bf16", action="store_true", help="compute in bfloat16")
parser.add_argument("--no-score", action="store_true", help="only tune the model")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="smollm2-blackjack", help="the folder for the tuned model")
args = parser.parse_args()

model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
model.get_input_embeddings().requires_grad_(False)
tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")

# A bias confines a reply to one token that names a move. The entropy bonus, without which the model
# soon gives one answer to all, then spreads it over the moves and not over the whole vocabulary.
bias = torch.full([len(tokenizer)], -1e4)
for word in ("stand", "hit", "double", "split", " insure", " decline"):
    (token,) = tokenizer.encode(word)
    bias[token] = 0
model.lm_head.bias = torch.nn.Parameter(bias, requires_grad=False)


def shortened(chat: list[dict[str, str]]) -> list[dict[str, str]]:
    """Drop the rules, which never change, and end on the total. That is six times shorter."""
    situation, choices = chat[-1]["content"].rsplit("\n", 1)
    situation = situation.rsplit(",", 1)[0] if "stand" in choices else "Insurance is offered."
    return [{"role": "system", "content": choices}, {"role": "user", "content": situation}]


def ask(chats: list[Any]) -> list[str]:
    inputs = tokenizer.apply_chat_template(
        list(map(shortened, chats)), add_generation_prompt=True, padding=True, return_tensors="pt"
    ).to(model.device)
    with torch.autocast(model.device.type, torch.bfloat16, args.bf16):
        tokens = model.generate(**inputs, max_new_tokens=1)
    return list(tokenizer.batch_decode(tokens[:, -1:]))


# So short a run can learn only the clear decisions. Those for and against standing alternate.
rows = agents.text.dataset("play", 3 * args.steps * PROMPTS_PER_STEP + 100, args.seed)
stands = [row for row in rows if row["values"][0] - row["values"][1] > 0.1]
rest = [row for row in rows if not row["values"][0] - row["values"][1] > -0.1]
rows = [row for pair in zip(stands, rest, strict=False) for row in pair]

if not args.no_score:
    print_score("Before", agents.text.policy(ask))
config = trl.GRPOConfig(
    args.out,
    max_steps=args.steps,
    per_device_train_batch_size=PROMPTS_PER_STEP * GROUP_SIZE,
    num_generations=GROUP_SIZE,
    max_completion_length=1,
    temperature=2.0,
    entropy_coef=0.15,
    scale_rewards="none",  # so that a costly mistake counts for more
    shuffle_dataset=False,
    learning_rate=3e-5,
    lr_scheduler_type="warmup_stable_decay",
    lr_scheduler_kwargs={"num_decay_steps": args.steps // 4},
    warmup_steps=args.steps // 12,
    activation_checkpointing=False,
    bf16=args.bf16,
    use_cpu=not torch.accelerator.is_available(),
    save_strategy="no",
    logging_steps=20,
    seed=args.seed,
)
dataset = datasets.Dataset.from_list([row | {"prompt": shortened(row["prompt"])} for row in rows])
trl.GRPOTrainer(model, agents.text.reward, config, dataset, None, tokenizer).train()
model.eval().save_pretrained(args.out)  # to use it, set the bias again and shorten the prompts

if not args.no_score:
    tuned = agents.text.policy(ask, observe="hand")
    print_score("After", tuned)
    print_score("Always stand", agents.text.policy(lambda chats: ["stand"] * len(chats)))
    print_chart(tuned)
print(f"That took {time.process_time() / 60:.1f} CPU minutes.")

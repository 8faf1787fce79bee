"""The peer: TRL and PEFT on one job, with our GGUF file's weights. Takes the job as JSON, and prints its result."""

import json
import re
import resource
import sys
import tempfile
import time

import gguf
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

job = json.loads(sys.argv[1])
recipe = job["recipe"]
torch.set_num_threads(job["threads"])
torch.manual_seed(recipe["seed"])
tokenizer = AutoTokenizer.from_pretrained(job["repository"])


def load_model(has_head=recipe["method"] == "reward"):
    """TRL cannot train a GGUF file, so it gets the same weights dequantized, in the type that it is fastest in."""
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    if has_head:
        model = AutoModelForSequenceClassification.from_pretrained(job["repository"], dtype=dtype, num_labels=1)
    else:
        model = AutoModelForCausalLM.from_pretrained(job["repository"], dtype=dtype)
    config = model.config
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(job["gguf"]).tensors}
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    head_size = config.hidden_size // config.num_attention_heads

    def read(name):
        # Granite joins the gate and up matrices, which GGUF keeps apart.
        if "input_linear" in name:
            return torch.cat([read(name.replace("shared_mlp.input_linear", f"mlp.{part}_proj")) for part in ("gate", "up")])
        name = name.replace("shared_mlp.output_linear", "mlp.down_proj")
        tensor = tensors[name_map.get_name(name, try_suffixes=[".weight"])]
        return torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))

    for name, parameter in model.named_parameters():
        if name == "score.weight":
            continue
        values = read(name)
        if "q_proj" in name or "k_proj" in name:
            # GGUF interleaves the two rows of each RoPE pair. Restore Hugging Face's layout of two halves.
            values = values.view(-1, head_size // 2, 2, config.hidden_size).transpose(1, 2)
        parameter.data = values.reshape(parameter.shape).to(dtype)
    return model


def read_rows(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def example(messages):
    """The prompt as chat sends it, then the answer and its end-of-turn token, which are trained."""
    text = tokenizer.apply_chat_template(messages[:-1], tokenize=False, add_generation_prompt=True)
    prompt, answer = tokenizer([text, messages[-1]["content"]], add_special_tokens=False).input_ids
    answer.append(tokenizer.eos_token_id)
    return {"input_ids": prompt + answer, "completion_mask": [0] * len(prompt) + [1] * len(answer)}


@torch.no_grad()
def log_probabilities(model, messages):
    row = example(messages)
    tokens, trained = torch.tensor(row["input_ids"]), sum(row["completion_mask"])
    logits = model.eval()(tokens[None, :-1], logits_to_keep=trained).logits[0].float()
    return -torch.nn.functional.cross_entropy(logits, tokens[-trained:], reduction="none")


settings = {
    "per_device_train_batch_size": recipe["batch_size"],
    "num_train_epochs": recipe["epochs"],
    "learning_rate": recipe["learning_rate"],
    "lr_scheduler_type": recipe["schedule"],
    "seed": recipe["seed"],
    "use_cpu": True,
    # Mixed precision and gradient checkpointing are on by default, and both slow a CPU down.
    "bf16": False,
    "gradient_checkpointing": False,
    "save_strategy": "no",
    "logging_strategy": "no",
    "report_to": [],
    "disable_tqdm": True,
}
lora = LoraConfig(r=recipe["rank"], lora_alpha=recipe["alpha"], target_modules="all-linear", task_type="CAUSAL_LM")


def sft(model, rows, held_out, folder):
    def score(scored):
        return {"loss": -torch.cat([log_probabilities(scored, row["messages"]) for row in held_out]).mean().item()}

    data = Dataset.from_list([example(row["messages"]) for row in rows])
    config = SFTConfig(folder, completion_only_loss=True, max_length=recipe["max_length"], **settings)
    return SFTTrainer(model, config, train_dataset=data, processing_class=tokenizer, peft_config=lora), score


def dpo(model, rows, held_out, folder):
    def gaps(scored):
        total = lambda row, side: log_probabilities(scored, row["prompt"] + row[side]).sum()
        return torch.stack([total(row, "chosen") - total(row, "rejected") for row in held_out])

    reference = gaps(model)

    def score(scored):
        margins = recipe["beta"] * (gaps(scored) - reference)
        return {"loss": -torch.nn.functional.logsigmoid(margins).mean().item()}

    config = DPOConfig(folder, beta=recipe["beta"], max_length=recipe["max_length"], **settings)
    data = Dataset.from_list(rows)
    return DPOTrainer(model, args=config, train_dataset=data, processing_class=tokenizer, peft_config=lora), score


def grpo(model, rows, held_out, folder):
    tokenizer.padding_side = "left"
    asked = lambda row: [{"role": "user", "content": row["question"]}]

    def rewards(completion_ids, answer, **_):
        numbers = [re.findall(r"-?\d+", text) for text in tokenizer.batch_decode(completion_ids, skip_special_tokens=True)]
        ended = [tokenizer.eos_token_id in tokens for tokens in completion_ids]
        return [float(end and found[-1:] == [right]) for end, found, right in zip(ended, numbers, answer)]

    def score(scored):
        chats = [asked(row) for row in held_out]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        whole = scored.eval().generate(**prompts, max_new_tokens=recipe["max_new_tokens"], do_sample=False)
        replies = whole[:, prompts["input_ids"].shape[1] :].tolist()
        return {"reward": sum(rewards(replies, [row["answer"] for row in held_out])) / len(held_out)}

    config = GRPOConfig(
        folder,
        num_generations=recipe["group_size"],
        max_completion_length=recipe["max_new_tokens"],
        temperature=recipe["temperature"],
        max_steps=recipe["max_steps"],
        **settings,
    )
    data = Dataset.from_list([{"prompt": asked(row), "answer": row["answer"]} for row in rows])
    return GRPOTrainer(model, rewards, config, train_dataset=data, processing_class=tokenizer, peft_config=lora), score


def reward(model, rows, held_out, folder):
    def sides(row):
        asked = {"role": "user", "content": row["prompt"]}
        return {side: example([asked, {"role": "assistant", "content": row[side]}]) for side in ("chosen", "rejected")}

    @torch.no_grad()
    def score(scored):
        right, similar = [], []
        for row in held_out:
            pair = sides(row).values()
            chosen, rejected = (scored.eval()(torch.tensor([side["input_ids"]])).logits.item() for side in pair)
            shorter, longer = sorted([len(row["chosen"]), len(row["rejected"])])
            right.append(chosen > rejected)
            if shorter >= 0.8 * longer:
                similar.append(chosen > rejected)
        return {"accuracy": sum(right) / len(right), "similar_length_accuracy": sum(similar) / len(similar)}

    # This model pads with the token that ends a reply. transformers would then read the score one token earlier.
    tokenizer.pad_token = "<|endoftext|>"
    lora.task_type = "SEQ_CLS"
    config = RewardConfig(folder, center_rewards_coefficient=0.01, max_length=recipe["max_length"], max_steps=recipe["max_steps"], **settings)
    data = Dataset.from_list([{f"{name}_ids": side["input_ids"] for name, side in sides(row).items()} for row in rows])
    return RewardTrainer(model, config, train_dataset=data, processing_class=tokenizer, peft_config=lora), score


def ppo(model, rows, _, folder):
    from trl.experimental.ppo import PPOConfig, PPOTrainer

    def load_scorer(is_critic):
        """Our reward model, with its scores shifted and scaled as ours are. A frozen one is merged, which is faster."""
        source = job["reward_model"]
        adapted = PeftModel.from_pretrained(load_model(has_head=True), source["adapter"], is_trainable=is_critic)
        scorer = adapted.get_base_model() if is_critic else adapted.merge_and_unload()
        scorer.score.register_forward_hook(lambda _, __, raw: (raw - source["mean"]) / source["deviation"])
        return scorer

    # This model pads with the token that ends a reply, and the trainer masks padding by its id.
    tokenizer.pad_token, tokenizer.padding_side = "<|endoftext|>", "left"
    prompts = dict.fromkeys(row["prompt"] for row in rows)
    asked = [tokenizer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True) for text in prompts]
    data = Dataset.from_list([{"input_ids": prompt["input_ids"]} for prompt in asked] * recipe["batch_size"])
    config = PPOConfig(
        folder,
        total_episodes=recipe["max_steps"] * recipe["batch_size"],
        num_ppo_epochs=recipe["round_epochs"],
        response_length=recipe["max_new_tokens"],
        temperature=recipe["temperature"],
        kl_coef=recipe["kl_weight"],
        lam=recipe["gae_lambda"],
        missing_eos_penalty=recipe["missing_eos_penalty"],
        stop_token="eos",
        num_sample_generations=0,
        # Half batches keep both models' activations within memory. Sampling still takes the whole batch at once.
        gradient_accumulation_steps=2,
        **{**settings, "per_device_train_batch_size": recipe["batch_size"] // 2},
    )
    models = {"model": model, "ref_model": None, "reward_model": load_scorer(False), "value_model": load_scorer(True)}
    return PPOTrainer(config, tokenizer, **models, train_dataset=data, eval_dataset=data, peft_config=lora), None


with tempfile.TemporaryDirectory() as folder:
    model = load_model()
    set_up = {"sft": sft, "dpo": dpo, "grpo": grpo, "reward": reward, "ppo": ppo}[recipe["method"]]
    held_out = recipe["eval_data"] and read_rows(recipe["eval_data"])
    trainer, score = set_up(model, read_rows(recipe["data"]), held_out, folder)
    before = held_out and score(trainer.model)
    start = time.perf_counter()
    trainer.train()
    seconds = time.perf_counter() - start
    result = {"kernels": str(model.dtype), "seconds": seconds, "before": before, "after": held_out and score(trainer.model)}

# ru_maxrss is in KiB on Linux, and in bytes on macOS.
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps({**result, "peak_mb": peak}))

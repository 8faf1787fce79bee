"""Times LoRA steps in transformers and PEFT, on random weights and random tokens. Takes the job as JSON."""

import json
import resource
import sys
import time

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

job = json.loads(sys.argv[1])
# Random weights give some layers subnormal values, which would slow the peer down. Threads inherit this setting.
torch.set_flush_denormal(True)
torch.set_num_threads(job["threads"])
torch.manual_seed(0)

dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**job["config"]), dtype=dtype)
parameters = model.num_parameters()
lora = LoraConfig(r=job["rank"], lora_alpha=job["rank"], target_modules="all-linear", task_type="CAUSAL_LM")
# By default PEFT keeps the adapter in f32, and converts each layer's input and output, which is slower.
model = get_peft_model(model, lora, autocast_adapter_dtype=False).train()
trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
optimizer = torch.optim.AdamW(trained, lr=2e-4, fused=True)

# Rows are padded to the longest. Padding on the right changes no earlier token, so it needs no mask.
places = torch.arange(max(prompt + reply for prompt, reply in job["batch"]))
tokens = torch.randint(job["config"]["vocab_size"], (len(job["batch"]), len(places)))
is_target = torch.stack([(prompt <= places) & (places < prompt + reply) for prompt, reply in job["batch"]])[:, 1:]


def step():
    start = time.perf_counter()
    # As in TRL, only the trained tokens get logits.
    hidden = model.get_base_model().model(input_ids=tokens, use_cache=False).last_hidden_state
    logits = model.lm_head(hidden[:, :-1][is_target]).float()
    torch.nn.functional.cross_entropy(logits, tokens[:, 1:][is_target]).backward()
    torch.nn.utils.clip_grad_norm_(trained, 1)
    optimizer.step()
    optimizer.zero_grad()
    return time.perf_counter() - start


seconds = min(step() for _ in range(job["steps"]))
# ru_maxrss is in KiB on Linux, and in bytes on macOS.
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
counts = dict(parameters=parameters, trained_parameters=sum(map(torch.numel, trained)))
print(json.dumps(dict(kernels=str(dtype), **counts, seconds=seconds, peak_mb=peak)))

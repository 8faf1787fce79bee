"""The peer: neuraloperator's FNO on an array of [sample, time, channel, height, width]. Takes the job as JSON."""

import json
import resource
import sys
import time

import numpy as np
import torch
from neuralop.models import FNO

job = json.loads(sys.argv[1])
recipe = job["recipe"]
torch.set_num_threads(job["threads"])
torch.manual_seed(recipe["seed"])

samples = torch.from_numpy(np.load(recipe["data"]))
kept = len(samples) - round(len(samples) / 5)
deviation, mean = torch.std_mean(samples[:kept])
# Each window is two input frames followed by the target frame.
train, held_out = (
    ((part - mean) / deviation).unfold(1, 3, 1).flatten(0, 1).movedim(-1, 1).contiguous()
    for part in (samples[:kept], samples[kept:])
)
channels = samples.shape[2]
operator = FNO((recipe["modes"],) * 2, 2 * channels, channels, recipe["width"], recipe["layers"], use_channel_mlp=False)


def loss(windows):
    return torch.nn.functional.mse_loss(windows[:, 1] + operator(windows[:, :2].flatten(1, 2)), windows[:, 2])


@torch.no_grad()
def score():
    squares = sum(loss(part) * len(part) for part in held_out.split(16))
    return {"rmse": (deviation * (squares / len(held_out)).sqrt()).item()}


optimizer = torch.optim.AdamW(operator.parameters(), recipe["learning_rate"], weight_decay=0)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, recipe["max_steps"])
before = score()
start = time.perf_counter()
for _ in range(recipe["max_steps"]):
    optimizer.zero_grad()
    loss(train[torch.randperm(len(train))[: recipe["batch_size"]]]).backward()
    optimizer.step()
    schedule.step()
result = {"kernels": "torch.float32", "seconds": time.perf_counter() - start, "before": before, "after": score()}

# ru_maxrss is in KiB on Linux, and in bytes on macOS.
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps({**result, "peak_mb": peak}))

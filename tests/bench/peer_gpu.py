"""Times LoRA steps on Llama-3-8B's shape in bf16, with PyTorch alone. Takes the layers and the tokens."""

import json
import sys
import time

import torch
from torch import nn
from torch.nn import functional

LAYERS, TOKENS = map(int, sys.argv[1:])
VOCABULARY, WIDTH, INNER, HEAD, KEYS, RANK = 128256, 4096, 14336, 128, 1024, 16
device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
torch.set_default_device(device)


def frozen(outputs, inputs):
    return torch.randn(outputs, inputs, dtype=torch.bfloat16) / 50


class Adapted(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = frozen(outputs, inputs)
        self.a, self.b = nn.Parameter(torch.randn(RANK, inputs) / 64), nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, rows):
        return rows @ self.weight.T + rows @ self.a.to(rows.dtype).T @ self.b.to(rows.dtype).T


def norm(rows):
    return functional.rms_norm(rows, [WIDTH])


angles = torch.outer(torch.arange(TOKENS), 5e5 ** (-torch.arange(0, HEAD, 2) / HEAD)).repeat(1, 2)
cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()


def rotate(heads):
    first, second = heads.chunk(2, -1)
    return heads * cos + torch.cat([-second, first], -1) * sin


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o = (Adapted(WIDTH, outputs) for outputs in [WIDTH, KEYS, KEYS, WIDTH])
        self.gate, self.up, self.down = Adapted(WIDTH, INNER), Adapted(WIDTH, INNER), Adapted(INNER, WIDTH)

    def forward(self, hidden):
        rows = norm(hidden)
        q, k, v = (part(rows).view(1, TOKENS, -1, HEAD).transpose(1, 2) for part in [self.q, self.k, self.v])
        mixed = functional.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
        hidden = hidden + self.o(mixed.transpose(1, 2).reshape(TOKENS, WIDTH))
        rows = norm(hidden)
        return hidden + self.down(functional.silu(self.gate(rows)) * self.up(rows))


model = nn.Sequential(*(Layer() for _ in range(LAYERS)))
embedding, output = frozen(VOCABULARY, WIDTH), frozen(VOCABULARY, WIDTH)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(VOCABULARY, [TOKENS + 1])


def step():
    start = time.perf_counter()
    loss = functional.cross_entropy((norm(model(embedding[tokens[:-1]])) @ output.T).float(), tokens[1:])
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()
    # Reading a value synchronises with the device, so the time includes all queued work.
    model[0].q.a[0, 0].item()
    return time.perf_counter() - start


seconds = min(step() for _ in range(3))
peak = {"cuda": torch.cuda.max_memory_allocated, "mps": torch.mps.driver_allocated_memory}.get(device)
print(json.dumps(dict(device=device, seconds=seconds, tokens_per_second=TOKENS / seconds, device_mb=peak and peak() >> 20)))

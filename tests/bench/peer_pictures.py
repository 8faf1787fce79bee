"""The peer on pictures: TRL and PEFT on a folder for each class. Takes the job as JSON, and prints its time."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch
from datasets import Dataset, Image, Sequence
from peft import LoraConfig
from transformers import AutoModelForImageTextToText, AutoProcessor
from trl import SFTConfig, SFTTrainer

job = json.loads(sys.argv[1])
recipe = job["recipe"]
torch.set_num_threads(job["threads"])
dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
model = AutoModelForImageTextToText.from_pretrained(job["repository"], dtype=dtype)
# Left alone, the processor would enlarge each photo and cut it into 17 tiles. Whetstone sees one.
processor = AutoProcessor.from_pretrained(
    job["repository"], size={"longest_edge": recipe["image_size"]}, do_image_splitting=False
)

rows = [
    {
        "images": [str(path)],
        "prompt": [{"role": "user", "content": "What does this picture show?"}],
        "completion": [{"role": "assistant", "content": path.parent.name}],
    }
    for path in sorted(Path(recipe["data"]).glob("*/*"))
]
data = Dataset.from_list(rows).cast_column("images", Sequence(Image()))
# Only the decoder is adapted, so the encoder needs no backward pass.
lora = LoraConfig(r=recipe["rank"], lora_alpha=recipe["alpha"], target_modules=r".*text_model.*_proj")

with tempfile.TemporaryDirectory() as folder:
    config = SFTConfig(
        folder,
        per_device_train_batch_size=recipe["batch_size"],
        max_steps=job["steps"],
        learning_rate=recipe["learning_rate"],
        seed=recipe["seed"],
        max_length=None,
        use_cpu=True,
        # Mixed precision and gradient checkpointing are on by default, and both slow a CPU down.
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        logging_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = SFTTrainer(model, config, train_dataset=data, processing_class=processor, peft_config=lora)
    tiles = trainer.data_collator([data[0]])["pixel_values"].shape[1]
    assert tiles == 1, f"The peer sees {tiles} tiles of a picture."
    start = time.perf_counter()
    trainer.train()
    seconds = time.perf_counter() - start

# ru_maxrss is in KiB on Linux, and in bytes on macOS.
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps({"kernels": str(dtype), "seconds": seconds, "peak_mb": peak}))

"""`python train.py MODEL STEPS TYPE...`: train a model from random weights on a GPU, and print a digest of them.

A type is float32, bfloat16 or float16, under autocast, or `all-bfloat16` for the weights too.
"""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

DEVICE = torch.accelerator.current_accelerator()
Loss = Callable[[torch.dtype], torch.Tensor]


def language(kind: str, head: str, batch: int, length: int, **settings: Any) -> tuple[torch.nn.Module, Loss]:
    import transformers

    config = transformers.AutoConfig.for_model(kind, **settings)
    model = getattr(transformers, f"AutoModelFor{head}").from_config(config)

    def loss(dtype: torch.dtype) -> torch.Tensor:
        tokens = torch.randint(5, config.vocab_size, (batch, length), device=DEVICE)
        padded = {"attention_mask": torch.arange(length, device=DEVICE) < tokens[:, :1] % (length // 2) + length // 2}
        return model(input_ids=tokens, labels=tokens, **padded if head != "CausalLM" else {}).loss

    return model, loss


def vision(package: str, name: str, batch: int, layout: Any = torch.contiguous_format) -> tuple[torch.nn.Module, Loss]:
    library = __import__(package)
    model = library.create_model(name) if package == "timm" else library.models.get_model(name)

    def loss(dtype: torch.dtype) -> torch.Tensor:
        images = torch.randn(batch, 3, 224, 224, device=DEVICE).to(dtype, memory_format=layout)
        return torch.nn.functional.cross_entropy(model(images), torch.randint(1000, (batch,), device=DEVICE))

    return model.to(memory_format=layout), loss


_LLAMA = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
_llama = functools.partial(language, "llama", "CausalLM", num_key_value_heads=4, **_LLAMA)
MODELS = {
    "llama": functools.partial(_llama, 4, 1024),
    "gpt2": functools.partial(language, "gpt2", "CausalLM", 4, 512),
    "bert": functools.partial(language, "bert", "MaskedLM", 8, 128),
    "t5": functools.partial(language, "t5", "Seq2SeqLM", 8, 128, decoder_start_token_id=0),
    "vit": functools.partial(vision, "timm", "vit_small_patch16_224", 16),
    "convnext": functools.partial(vision, "timm", "convnext_tiny", 16, torch.channels_last),
    "swin": functools.partial(vision, "timm", "swin_tiny_patch4_window7_224", 16),
    "resnet": functools.partial(vision, "torchvision", "resnet50", 32),
    "mobilenet": functools.partial(vision, "torchvision", "mobilenet_v3_large", 32, torch.channels_last),
    "densenet": functools.partial(vision, "torchvision", "densenet121", 16),
}
LARGER = {
    "llama-large-batch": functools.partial(_llama, 24, 1024),
    "resnet-large-batch": functools.partial(vision, "torchvision", "resnet50", 384),
}


def train(name: str, steps: int, kind: str) -> None:
    torch.manual_seed(0)
    dtype = getattr(torch, kind.removeprefix("all-"))
    stored = dtype if kind.startswith("all-") else torch.float32
    model, loss = (MODELS | LARGER)[name]()
    model.to(DEVICE, stored).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    scaler, times = torch.amp.GradScaler(DEVICE.type, enabled=kind == "float16"), []
    for _ in range(steps):
        began = time.perf_counter()
        with torch.autocast(DEVICE.type, dtype, enabled=dtype != stored):
            value = loss(stored)
        optimizer.zero_grad()
        scaler.scale(value).backward()
        scaler.step(optimizer)
        scaler.update()
        torch.accelerator.synchronize()
        times.append(time.perf_counter() - began)
    digest = sum(each.double().sum() for each in model.parameters()).item()
    steady = times[len(times) // 2 :]
    print(f"{name} {kind}: digest {digest!r}, seconds for a step {sum(steady) / len(steady):.4f}", flush=True)


if __name__ == "__main__":
    for each in sys.argv[3:]:
        train(sys.argv[1], int(sys.argv[2]), each)

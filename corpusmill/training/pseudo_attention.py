"""Pseudo self-attention (Ziegler et al., 2019): a photo and a category become extra keys and values in every block."""

from pathlib import Path

import msgspec
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from corpusmill.config.model_record import CONTEXT_FILE, ContextConfig

_WEIGHTS_FILE = "context.safetensors"


class Context(nn.Module):
    photo_mean: Tensor
    photo_spread: Tensor

    def __init__(self, config: ContextConfig) -> None:
        super().__init__()
        self.config = config
        self.photo = nn.Linear(config.image_features, config.width) if config.image_encoder else None
        # A row without a category gets the last embedding: zeros, which lie amid the others.
        count = len(config.classes)
        self.category = nn.Embedding(count + 1, config.width, padding_idx=count) if config.category else None
        self.register_buffer("photo_mean", torch.zeros(config.image_features))
        self.register_buffer("photo_spread", torch.ones(()))

        # One matrix holds the key and the value projection of every block, so that one product serves them all.
        slots = bool(config.image_encoder) + config.category
        self.projections = nn.ModuleList()
        for _ in range(slots if config.separate_projections else 1):
            self.projections.append(projection := nn.Linear(config.width, config.layers * 2 * config.width))
            for matrix in projection.weight.detach().split(config.width):
                nn.init.xavier_uniform_(matrix)

    def forward(self, photos: Tensor | None, categories: Tensor) -> Tensor:
        """Keys and values, shaped (block, 2, row, head, slot, head width). A missing photo is a row of NaN."""
        slots = []
        if self.photo is not None:
            assert photos is not None
            # Once centred, a missing photo is the average one.
            slots.append(self.photo(((photos - self.photo_mean) / self.photo_spread).nan_to_num()))
        if self.category is not None:
            slots.append(self.category(categories % self.category.num_embeddings))
        projected = [self.projections[number % len(self.projections)](slot) for number, slot in enumerate(slots)]
        shape = (self.config.layers, 2, self.config.heads, -1)
        return torch.stack(projected, dim=1).unflatten(2, shape).permute(2, 3, 0, 4, 1, 5)

    def centre_photos_on(self, features: Tensor) -> None:
        self.photo_mean.copy_(features.mean(0))
        self.photo_spread.copy_((features - self.photo_mean).square().mean().sqrt().clamp(min=1e-3))

    def save(self, folder: Path) -> None:
        (folder / CONTEXT_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(self.config)))
        save_file(self.state_dict(), folder / _WEIGHTS_FILE)

    @classmethod
    def find(cls, folder: Path) -> "Context | None":
        if not (config := ContextConfig.find(folder)):
            return None
        context = cls(config)
        context.load_state_dict(load_file(folder / _WEIGHTS_FILE))
        return context

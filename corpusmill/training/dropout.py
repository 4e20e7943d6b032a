"""Dropout for a CPU, where torch draws its random numbers one by one and has no fused attention that can drop."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_QUERIES_A_BLOCK = 128


def is_eager_on_cpu(states: Tensor) -> bool:
    return states.device.type == "cpu" and not torch.compiler.is_compiling()


def drop(states: Tensor, share: float) -> Tensor:
    if not (is_eager_on_cpu(states) and 0 < share < 1):
        return functional.dropout(states, share)
    # Each draw is cut into four.
    draws = torch.empty(-(-states.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws[: states.numel()].view(states.shape).to(states.dtype).ge_(share * 2**16 - 2**15)
    return states * kept.div_(1 - share)


class Dropout(nn.Dropout):
    def forward(self, states: Tensor) -> Tensor:
        return drop(states, self.p) if self.training else states


def causal_attention(query: Tensor, key: Tensor, value: Tensor, scale: float, share: float) -> Tensor:
    """Of (row, head, position, width) tensors. A block of queries skips the later keys, which torch would only mask."""
    shape, length = query.shape, query.shape[2]
    query, key, value = (states.flatten(0, 1) for states in (query, key, value))
    mask, outputs, end = query.new_full((length, length), -torch.inf).triu_(1), [], 0
    for block in query.split(_QUERIES_A_BLOCK, 1):
        start, end = end, end + block.shape[1]
        weights = torch.baddbmm(mask[start:end, :end], block, key[:, :end].mT, alpha=scale).softmax(-1)
        outputs.append(drop(weights, share) @ value[:, :end])
    return torch.cat(outputs, 1).view(shape)

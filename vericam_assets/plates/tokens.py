"""PARSeq's vocabulary, and the orders in which it learns to read."""

import string
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

CHARACTERS = string.digits + string.ascii_lowercase + string.ascii_uppercase + string.punctuation
EOS, BOS, PAD = 0, len(CHARACTERS) + 1, len(CHARACTERS) + 2
MAX_LENGTH = 25


def encode(texts: Sequence[str]) -> Tensor:
    """A row for each text: its characters, EOS, and padding."""
    longest = max(map(len, texts))
    return torch.tensor(
        [
            [*(CHARACTERS.index(each) + 1 for each in text), EOS, *[PAD] * (longest - len(text))]
            for text in texts
        ]
    )


def decode(tokens: Sequence[int]) -> str:
    kept = tokens[: tokens.index(EOS)] if EOS in tokens else tokens
    return "".join(CHARACTERS[token - 1] for token in kept)


def draw_orders(length: int, count: int, rng: np.random.Generator) -> Tensor:
    """Rows of `length` characters' positions, and EOS's, in the order in which they are read.

    The first runs forward and the others are random. Each is followed by its mirror image. EOS
    comes last, except in the second row, so that it is also learnt with no context at all.
    """
    halves = [np.arange(length), *(rng.permutation(length) for _ in range(count // 2 - 1))]
    orders = [[*order, length] for half in halves for order in (half, half[::-1])]
    orders[1] = orders[0][::-1]
    return torch.tensor(np.array(orders))


def hidden_in(orders: Tensor) -> Tensor:
    """For each order and position, the context that it must not see.

    The context is BOS and then the characters, so column `k + 1` holds position `k`.
    """
    turn = orders.argsort(dim=-1)
    not_yet_read = turn[..., None, :-1] >= turn[..., :, None]
    return torch.nn.functional.pad(not_yet_read, (1, 0), value=False)


def hidden_in_refinement(positions: int) -> Tensor:
    """Each position sees all of the first reading but itself."""
    return torch.arange(positions)[None] == torch.arange(positions)[:, None] + 1

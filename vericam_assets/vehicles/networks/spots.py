"""From the default network's log-odds to its verdict and its map.

A pixel's own probability mixes two things: whether a spot is a difference, and how far it reaches.
A doubtful sticker would shrink to a dot among the glints. So each spot is drawn whole, and as
bright as its odds are against the strongest one's.
"""

import torch
from torch import Tensor
from torch.nn import functional

# In pixels: the least that counts as a mark and as another body, and the reach of one spot.
_MARK, _BODY, _SPOT = 5, 49, 31
# In log-odds: light alone can make paint look like another, so a body needs this much more.
_BODY_DOUBT = 1.0
# A spot is drawn as if it reached `_WHOLE`. It is half as bright `_BEHIND` the strongest one, which
# counts as within `_BEST`: so noise stays dark, and a plain mark does not hide another.
_WHOLE, _BEHIND, _BEST = 3.0, 1.5, (-1.0, 5.0)


def strongest_spots(marks: Tensor, body: Tensor) -> tuple[Tensor, Tensor]:
    logits = torch.maximum(marks, _mean(body, _BODY) - _BODY_DOUBT)
    strength = _mean(logits, _MARK)
    best, nearby = strength.amax((1, 2)), strength
    for window in ((_SPOT, 1), (1, _SPOT)):
        nearby = functional.max_pool2d(nearby, window, 1, [side // 2 for side in window])
    outline = (logits + (_WHOLE - nearby).relu()).sigmoid()
    return best, outline * (nearby - best.clamp(*_BEST)[:, None, None] + _BEHIND).sigmoid()


def _mean(values: Tensor, side: int) -> Tensor:
    for window in ((side, 1), (1, side)):
        values = functional.avg_pool2d(
            values, window, 1, [each // 2 for each in window], count_include_pad=False
        )
    return values

"""PARSeq (Bautista and Atienza, 2022), with the parameter names of its published weights."""

from collections import OrderedDict

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.plates import tokens
from vericam_assets.plates.settings import HEIGHT, WIDTH, Architecture
from vericam_assets.plates.tokens import BOS, EOS, MAX_LENGTH, PAD

_PATCH, _COLUMN = (4, 8), (HEIGHT, 4)
_MLP_RATIO = 4


class _Columns(nn.Sequential):
    """Convolutions that make a token of each column. Patches need far more data to learn edges."""

    def __init__(self, channels: list[int], width: int) -> None:
        def stage(before: int, after: int, stride: int | tuple[int, int]) -> list[nn.Module]:
            convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            return [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]

        fine, middle, coarse = channels
        super().__init__(
            nn.GroupNorm(1, 3, eps=1e-4, affine=False),
            *stage(3, fine, 2),
            *stage(fine, middle, 2),
            *stage(middle, middle, 1),
            *stage(middle, coarse, (2, 1)),
            *stage(coarse, coarse, 1),
            nn.Conv2d(coarse, width, (HEIGHT // 8, 1), bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        columns: Tensor = super().forward(pixels)
        return columns.flatten(2).transpose(1, 2)


class _DecoderLayer(nn.Module):
    """Two-stream attention, normalised first. A last layer updates only the stream of queries."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(width, heads, dropout, batch_first=True)
        self.cross_attn = nn.MultiheadAttention(width, heads, dropout, batch_first=True)
        self.linear1 = nn.Linear(width, _MLP_RATIO * width)
        self.linear2 = nn.Linear(_MLP_RATIO * width, width)
        self.norm_q, self.norm_c, self.norm1, self.norm2 = (nn.LayerNorm(width) for _ in range(4))
        self.drop = nn.Dropout(dropout)

    def forward(
        self, queries: Tensor, context: Tensor, image: Tensor, hidden: Tensor, absent: Tensor
    ) -> Tensor:
        known = self.norm_c(context)
        heard, _ = self.self_attn(self.norm_q(queries), known, known, absent, False, hidden)
        queries = queries + self.drop(heard)
        seen, _ = self.cross_attn(self.norm1(queries), image, image, need_weights=False)
        queries = queries + self.drop(seen)
        inner = self.drop(functional.gelu(self.linear1(self.norm2(queries))))
        updated: Tensor = queries + self.drop(self.linear2(inner))
        return updated


class _Decoder(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList([_DecoderLayer(width, heads, dropout)])
        self.norm = nn.LayerNorm(width)

    def forward(self, *streams: Tensor) -> Tensor:
        decoded: Tensor = self.norm(self.layers[0](*streams))
        return decoded


class PARSeq(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.decoder = _Decoder(width, architecture.decoder_heads, architecture.dropout)
        self.head = nn.Linear(width, BOS)
        self.text_embed = nn.Sequential(OrderedDict(embedding=nn.Embedding(PAD + 1, width)))
        self.pos_queries = nn.Parameter(torch.empty(1, MAX_LENGTH + 1, width))
        self.drop = nn.Dropout(architecture.dropout)
        nn.init.trunc_normal_(self.pos_queries, std=0.02)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.trunc_normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        self.encoder = VisionTransformer(
            (HEIGHT, WIDTH),
            _COLUMN if architecture.stem else _PATCH,
            num_classes=0,
            global_pool="",
            embed_dim=width,
            depth=architecture.depth,
            num_heads=architecture.encoder_heads,
            mlp_ratio=_MLP_RATIO,
            class_token=False,
        )
        if architecture.stem:
            self.encoder.patch_embed = _Columns(architecture.stem, width)
            self.column_head = nn.Linear(width, BOS)
            self._start_aligned()

    @torch.no_grad()
    def _start_aligned(self) -> None:
        """Let each position first attend to where its character usually is.

        From a random start, finding that out takes most of a short training.
        """
        width, heads = self.architecture.width, self.architecture.decoder_heads
        columns = WIDTH // _COLUMN[1]
        self.get_parameter("encoder.pos_embed").copy_(_waves(torch.arange(columns), width, heads))
        usual = 3 + 4.2 * torch.arange(MAX_LENGTH + 1)
        self.pos_queries.copy_(_waves(usual, width, heads))
        queries_and_keys = self.get_parameter("decoder.layers.0.cross_attn.in_proj_weight")
        queries_and_keys[: 2 * width].copy_(torch.eye(width).repeat(2, 1))
        # Most columns are blank.
        self.column_head.bias[EOS] = 5

    @property
    def device(self) -> torch.device:
        return self.pos_queries.device

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The image's tokens after the transformer, and before it. `pixels` are bytes."""
        scaled = pixels.to(self.device).permute(0, 3, 1, 2) / 127.5 - 1
        patches = self.encoder.patch_embed(scaled)
        return self.encoder.norm(self.encoder.blocks(patches + self.encoder.pos_embed)), patches

    def decode(self, image: Tensor, known: Tensor, positions: Tensor, hidden: Tensor) -> Tensor:
        """Logits for `positions`, given the `known` characters except where they are `hidden`.

        With one layer, no query affects another, so a position may come once for each order.
        """
        ended = ((known == EOS) | (known == PAD)).cumsum(1) > 0
        scale = self.architecture.width**0.5
        context = scale * self.text_embed(functional.pad(known, (1, 0), value=BOS))
        # BOS has no position.
        context = context + functional.pad(self.pos_queries[:, : known.shape[1]], (0, 0, 1, 0))
        queries = self.pos_queries[:, positions].expand(len(image), -1, -1)
        absent = functional.pad(ended, (1, 0), value=False)
        streams = self.drop(queries), self.drop(context), image, hidden.to(self.device), absent
        logits: Tensor = self.head(self.decoder(*streams))
        return logits

    def in_orders(self, image: Tensor, targets: Tensor, orders: Tensor) -> Tensor:
        """Logits under teacher forcing: plates x orders x positions x tokens."""
        positions = torch.arange(orders.shape[1]).repeat(len(orders))
        hidden = tokens.hidden_in(orders).flatten(0, 1)
        return self.decode(image, targets[:, :-1], positions, hidden).unflatten(1, orders.shape)

    def loss(self, pixels: Tensor, targets: Tensor, orders: Tensor, ctc: float = 0) -> Tensor:
        """The mean over the tokens of all orders. EOS counts in the first two only."""
        (image, patches), targets = self.encode(pixels), targets.to(self.device)
        wanted = targets[:, None].repeat(1, len(orders), 1)
        wanted[:, 2:].masked_fill_(wanted[:, 2:] == EOS, PAD)
        logits = self.in_orders(image, targets, orders).float()
        loss = functional.cross_entropy(logits.flatten(0, 2), wanted.flatten(), ignore_index=PAD)
        if not ctc:
            return loss
        columns = self.column_head(patches).float().log_softmax(-1).transpose(0, 1)
        lengths = (targets == EOS).int().argmax(1)
        spans = torch.full_like(lengths, len(columns))
        return loss + ctc * functional.ctc_loss(
            columns, targets, spans, lengths, blank=EOS, zero_infinity=True
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Read from left to right, and then once more with both sides in view."""
        (image, _), every = self.encode(pixels), torch.arange(MAX_LENGTH + 1)
        known = torch.zeros(len(image), 0, dtype=torch.int64, device=self.device)
        for position in range(MAX_LENGTH):
            nothing = torch.zeros(1, position + 1, dtype=torch.bool)
            logits = self.decode(image, known, every[position, None], nothing)
            known = torch.cat([known, logits.argmax(-1)], dim=1)
            if (known == EOS).any(1).all():
                break
        # Every position is asked, so that no plate's reading depends on the others in its batch.
        known = functional.pad(known, (0, MAX_LENGTH - known.shape[1]), value=PAD)
        return self.decode(image, known, every, tokens.hidden_in_refinement(len(every)))


def _waves(places: Tensor, width: int, heads: int) -> Tensor:
    """Sinusoids, with the whole range of frequencies in each head."""
    share = width // heads
    angles = places[:, None] * torch.logspace(-0.2, -1.3, (share + 1) // 2)
    return torch.cat([angles.sin(), angles.cos()], dim=1)[None, :, :share].repeat(1, 1, heads)

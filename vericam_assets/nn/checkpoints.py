"""A network with everything needed to use it, as one safetensors file."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import safetensors
import safetensors.torch
from torch import Tensor, nn

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import replacing
from vericam_assets.nn.checkpoint_files import FORMAT, read_metadata
from vericam_assets.nn.model_kinds import EMBEDDER

Curves = dict[str, list[float]]
N = TypeVar("N", bound=nn.Module)
C = TypeVar("C")


def save_tensors(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    metadata = {"vericam": json.dumps({"format": FORMAT, **record})}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path, durable=True) as draft:
        draft.write_bytes(safetensors.torch.save(plain, metadata))


@dataclass(frozen=True)
class Checkpoints(Generic[N, C]):
    """Those of one kind. A card is a dataclass, with what a checkpoint says about itself."""

    kind: str
    card: Callable[..., C]
    # The network that a card describes, with nothing downloaded.
    network: Callable[[C], N]

    def save(self, path: Path, network: N, card: Any) -> None:
        kind = {} if self.kind == EMBEDDER else {"kind": self.kind}
        save_tensors(path, network.state_dict(), kind | asdict(card))

    def read_card(self, path: Path) -> C:
        try:
            return self.card(**read_metadata(path, self.kind))
        except (KeyError, TypeError, ValueError) as error:
            raise VeriCamError(f"{path} is not a finished {self.kind} ({error}).") from error

    def load(self, path: Path) -> tuple[N, C]:
        """On the CPU, and in evaluation mode."""
        card = self.read_card(path)
        try:
            (network := self.network(card)).load_state_dict(safetensors.torch.load_file(path))
        except (KeyError, RuntimeError) as error:
            raise VeriCamError(f"The weights in {path} do not fit the network it names.") from error
        if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
            raise VeriCamError(f"The weights in {path} are not finite.")
        return network.eval(), card

"""What the user chose of devices and precision. The defaults need no torch, which loads slowly."""

import os


def check_device(name: str) -> None:
    if name not in ("auto", "cpu"):
        from vericam_assets.nn.devices import choose_device

        choose_device(name)


def chosen_precision() -> dict[str, str]:
    """The setting that results depend on, where it differs from the processor's own."""
    if not os.environ.get("VERICAM_CPU_PRECISION"):
        return {}
    import torch

    from vericam_assets.nn.devices import fastest_precision, frozen_precision

    chosen = frozen_precision(torch.device("cpu"))
    return {} if chosen == fastest_precision() else {"cpu_precision": str(chosen)}

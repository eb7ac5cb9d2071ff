import math

import pytest
import torch
from torch import nn

from vericam_assets.nn import loop
from vericam_assets.vehicles import lineup
from vericam_assets.vehicles.checkpoints import create_verifier
from vericam_assets.vehicles.networks import paper
from vericam_assets.vehicles.training import train_verifier


def batch(step=0, size=2, side=64):
    """Noise, with a white square in one photo of every other pair."""
    generator = torch.Generator().manual_seed(step)
    pairs = (
        torch.randint(128, (size, 1, side, side, 3), generator=generator)
        .byte()
        .repeat(1, 2, 1, 1, 1)
    )
    masks = torch.zeros(size, 3, side, side, dtype=torch.bool)
    for row in range(0, size, 2):
        x, y = torch.randint(side - 20, (2,), generator=generator)
        masks[row, step % 2, y : y + 20, x : x + 20] = True
        pairs[row][masks[row, :2]] = 255
    return pairs, torch.ones_like(masks[:, 0]), masks


class Squares:
    batch = staticmethod(batch)


def test_the_losses_are_those_of_the_equations():
    """Two different pairs with probabilities 0.8 and 0.5, and a same one with 0.25."""
    logits, labels = torch.tensor([0.8, 0.5, 0.25]).logit(), torch.tensor([1.0, 1, 0])
    masks = torch.tensor([[[1.0, 0], [0, 0]], [[1, 1], [0, 0]], [[0, 0], [0, 0]]])
    # (0.22314 + 0.69315 + 0.28768) / 3, and then (4 x 0.22314 + 2 x 0.69315 + 0.28768) / 3.
    assert float(paper.verification_loss(logits, labels)) == pytest.approx(0.40132, abs=1e-5)
    assert float(paper.verification_loss(logits, labels, masks)) == pytest.approx(0.85552, abs=1e-5)
    # With 0.1 everywhere: (0.84 + 1.64 + 0.04) / 3.
    assert float(paper.saliency_loss(torch.full_like(masks, 0.1), masks)) == pytest.approx(0.84)


def test_equation_7_is_finite_for_an_empty_mask():
    logits = torch.zeros(2, requires_grad=True)
    loss = paper.verification_loss(logits, torch.tensor([1.0, 0]), torch.zeros(2, 4, 4))
    loss.backward()
    assert loss.item() == pytest.approx(1001 * math.log(2) / 2)
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("method", lineup.PAPER)
def test_the_paper_network_has_the_papers_layers_and_its_loss(method, monkeypatch):
    with torch.device("meta"):
        network = create_verifier(method, download=False)
        logits, saliency = network(torch.zeros(3, 2, 224, 224, 3), torch.ones(3, 224, 224))
    assert (logits.shape, saliency.shape) == ((3,), (3, 224, 224))
    encoder = [m.weight.shape[:2] for m in network.backbone.modules() if isinstance(m, nn.Conv2d)]
    decoder = [m.weight.shape[:2] for m in network.decoder if isinstance(m, nn.ConvTranspose2d)]
    assert encoder[13:] == [(4096, 512), (4096, 4096)]
    assert decoder == [(1024, 512), *encoder[11:0:-1], (64, 64)]
    assert (network.optimiser().defaults["lr"], network.rate(999, 0), network.rate(1000, 0)) == (
        0.01,
        1,
        0.1,
    )
    masks = torch.tensor([[[[True, False], [False, False]]]])
    monkeypatch.setattr(network, "forward", lambda *_: (torch.zeros(1), torch.zeros(1, 2, 2)))
    weight = 4 if method == "paper-weighted" else 1
    assert float(network.loss(None, None, masks)) == pytest.approx(weight * math.log(2) + 1 / 224)


def test_the_default_network_answers_the_same_in_either_order():
    torch.manual_seed(0)
    network, (pairs, overlap, _) = create_verifier("default", download=False), batch(side=70)
    with torch.no_grad():
        (one, found), (other, swapped) = (network(each, overlap) for each in (pairs, pairs.flip(1)))
    assert found.shape == overlap.shape
    assert found.std() > 1e-3
    torch.testing.assert_close((one, found), (other, swapped))


@pytest.mark.parametrize(
    ("method", "steps"), [("default", 40), ("faster-rcnn", 60), ("holistic", 40)]
)
def test_each_light_network_learns(tmp_path, method, steps):
    torch.manual_seed(0)
    network = create_verifier(method, download=False)
    train_verifier(network, Squares, tmp_path / "state", batch=4, steps=steps)
    pairs, overlap, masks = batch(999, 6)
    with torch.no_grad():
        raw, saliency = network(pairs, overlap)
    assert raw[::2].min() > raw[1::2].max()
    assert saliency[masks.any(1)].mean() > 2 * saliency[~masks.any(1)].mean()


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    def run(name, stop_at=None):
        torch.manual_seed(0)
        network, taken = create_verifier("default", download=False), []

        class Stopping:
            def batch(step, size):  # noqa: N805
                taken.append(step)
                if step == stop_at:
                    raise KeyboardInterrupt
                return batch(step, size)

        _, curves = train_verifier(network, Stopping, tmp_path / name, batch=2, steps=5)
        return network.state_dict(), curves, taken[0]

    weights, curves, _ = run("whole")
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_TIME_RATIO", 0)
    with pytest.raises(KeyboardInterrupt):
        run("state", stop_at=3)
    resumed, same_curves, first = run("state")
    assert (same_curves, first) == (curves, 3)
    torch.testing.assert_close(resumed, weights, atol=0, rtol=0)


def test_a_baseline_trains_for_its_seconds_whatever_the_steps(tmp_path, monkeypatch):
    network, clock = create_verifier("holistic", download=False), [0.0]
    loss = network.loss

    def slow(*inputs):
        clock[0] += 2
        return loss(*inputs)

    monkeypatch.setattr(network, "loss", slow)
    monkeypatch.setattr(
        "vericam_assets.nn.loop.time", type("", (), {"monotonic": lambda: clock[0]})
    )
    seconds, curves = train_verifier(network, Squares, tmp_path / "s", batch=2, steps=0, seconds=7)
    assert (seconds, curves["step"][-1]) == (8, 4)


def test_the_seed_decides_a_trainings_random_draws(tmp_path, monkeypatch):
    def draws(seed):
        network, drawn = create_verifier("holistic", download=False), []
        loss = network.loss
        monkeypatch.setattr(network, "loss", lambda *a: drawn.append(torch.rand(1)) or loss(*a))
        train_verifier(network, Squares, tmp_path / "state", batch=2, steps=1, seed=seed)
        return drawn

    assert draws(1) == draws(1) != draws(2)

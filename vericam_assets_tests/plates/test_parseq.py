import itertools
import string

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from vericam_assets.plates import tokens
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.presets import READERS
from vericam_assets.plates.reading import read_plates
from vericam_assets.plates.settings import Architecture
from vericam_assets.plates.tokens import BOS, EOS, PAD


@pytest.fixture(params=[[], [4, 4, 8]], ids=["patches", "stem"])
def reader(request):
    """Large weights, so that whatever a position can see changes its logits."""
    torch.manual_seed(0)
    network = PARSeq(Architecture(24, 1, 2, 3, 0.1, request.param)).eval().requires_grad_(False)
    for weights in network.parameters():
        weights.normal_(0, 0.4)
    return network


def crops(count):
    generator = torch.Generator().manual_seed(1)
    coarse = torch.randint(256, (count, 4, 8, 3), generator=generator, dtype=torch.uint8)
    return coarse.repeat_interleave(8, 1).repeat_interleave(16, 2)


def plain_logits(reader, image, position, visible):
    """One position of one plate, given only the characters in `visible`. It uses no mask."""
    layer, table = reader.decoder.layers[0], reader.text_embed.embedding.weight * 24**0.5
    places = reader.pos_queries[0]
    known = [table[BOS], *(table[token] + places[at] for at, token in visible.items())]
    context, query = layer.norm_c(torch.stack(known)), places[position, None]
    query = query + layer.self_attn(layer.norm_q(query), context, context)[0]
    query = query + layer.cross_attn(layer.norm1(query), image, image)[0]
    query = query + layer.linear2(functional.gelu(layer.linear1(layer.norm2(query))))
    return reader.head(reader.decoder.norm(query))[0]


def test_the_full_size_model_has_six_million_parameters():
    network = PARSeq(READERS.load("paper").network)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(6.0e6, rel=0.01)


def test_the_vocabulary_is_the_published_one():
    assert (EOS, BOS, PAD) == (0, 95, 96)
    assert tokens.encode(["0aA!~", "9"]).tolist() == [[1, 11, 37, 63, 94, 0], [10, 0, *[96] * 4]]


@given(
    st.lists(st.text(string.ascii_uppercase + string.digits, min_size=1, max_size=25), min_size=1)
)
def test_texts_survive_encoding(texts):
    assert [tokens.decode(row) for row in tokens.encode(texts).tolist()] == texts


@given(st.integers(1, 25), st.integers(0, 999))
def test_orders_are_forward_and_random_each_with_its_mirror(length, seed):
    orders = tokens.draw_orders(length, 6, np.random.default_rng(seed)).tolist()
    assert all(sorted(order) == list(range(length + 1)) for order in orders)
    assert orders[0] == list(range(length + 1)) == orders[1][::-1]
    assert [orders[3], orders[5]] == [[*orders[n][-2::-1], length] for n in (2, 4)]


def test_a_position_sees_the_earlier_tokens_and_no_other_in_any_permutation(reader):
    orders = torch.tensor(list(itertools.permutations(range(5))))
    targets = tokens.encode(["ABCD", "XBCD", "AXCD", "ABXD", "ABCX"])
    image = reader.encode(crops(1))[0].expand(len(targets), -1, -1)
    original, *edited = reader.in_orders(image, targets, orders)
    for changed, logits in enumerate(edited):
        moved = ((logits - original).abs().amax(-1) > 1e-5).tolist()
        assert moved == [
            [order.index(changed) < order.index(position) for position in range(5)]
            for order in orders.tolist()
        ]


def test_the_loss_is_the_plain_mean_with_eos_in_two_orders(reader):
    texts, pixels = ["AB1C23", "Z9"], crops(2)
    orders = tokens.draw_orders(6, 6, np.random.default_rng(0))
    terms = []
    for text, image in zip(texts, reader.encode(pixels)[0], strict=True):
        own = tokens.encode([text])[0]
        for number, order in enumerate(orders.tolist()):
            for turn, position in enumerate(order):
                if position < len(text) + (number < 2):
                    visible = {at: own[at] for at in order[:turn] if at < len(text)}
                    logits = plain_logits(reader, image, position, visible)
                    terms.append(functional.cross_entropy(logits, own[position]))
    assert len(terms) == 6 * 8 + 2 * 2
    loss = reader.loss(pixels, tokens.encode(texts), orders)
    assert float(loss) == pytest.approx(float(torch.stack(terms).mean()), rel=1e-5)


@pytest.mark.parametrize("ending", [2.0, -99.0], ids=["some end", "none ends"])
def test_reading_is_greedy_and_then_refined_once(reader, ending):
    reader.head.bias[EOS] += ending
    pixels = crops(4)
    for image, logits in zip(reader.encode(pixels)[0], reader(pixels), strict=True):
        first = {}
        while len(first) < 25 and (
            token := plain_logits(reader, image, len(first), first).argmax()
        ):
            first[len(first)] = token
        others = [{at: t for at, t in first.items() if at != position} for position in range(26)]
        refined = [plain_logits(reader, image, *each) for each in enumerate(others)]
        torch.testing.assert_close(logits, torch.stack(refined), atol=1e-4, rtol=1e-4)


def test_a_reading_has_only_what_plates_have_and_the_product_of_its_chances(reader, monkeypatch):
    chances = torch.zeros(1, 26, 95)
    for position, (text, likely) in enumerate([("A7", [0.9, 0.1]), ("-B", [0.6, 0.4])]):
        chances[0, position, tokens.encode([text])[0, :2]] = torch.tensor(likely)
    chances[0, 2:, EOS], chances[0, 2:, 1] = 0.75, 0.25
    monkeypatch.setattr(reader, "forward", lambda _: chances.log())
    assert read_plates(reader, crops(1).numpy()) == [("AB", pytest.approx(0.9 * 0.4 * 0.75))]

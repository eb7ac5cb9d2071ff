import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.presets import PRESETS, load_preset
from vericam_assets.embedding.settings import Thresholds


def test_the_paper_preset_holds_table_two():
    preset = load_preset("paper")
    training, network = preset.training, preset.network
    assert training.epochs == 1000
    assert training.batches_per_epoch == 120
    assert training.early_stopping_patience == 40
    assert training.learning_rate == 1e-4
    assert training.lr_factor == 0.75
    assert training.lr_patience == 5
    assert training.min_lr == 1e-6
    assert (network.backbone, network.pretrained) == ("vit_base_patch16_224", False)
    assert (network.height, network.width, network.fit) == (224, 224, "letterbox")
    assert preset.thresholds == Thresholds(pair=0.5, naive=0.6, resolution=0.8)
    assert preset.clustering.max_group_size == 0


def test_paper_small_differs_only_in_size_and_length():
    paper, small = load_preset("paper"), load_preset("paper-small")
    differences = {k for k, v in vars(small.training).items() if v != getattr(paper.training, k)}
    assert differences == {"epochs", "needs_gpu"}
    assert (small.thresholds, small.clustering) == (paper.thresholds, paper.clustering)


@pytest.mark.parametrize("name", PRESETS.shipped)
def test_a_copy_saved_on_windows_is_the_same_preset(tmp_path, name):
    (copy := tmp_path / "mine.toml").write_text(
        PRESETS.shipped[name].read_text(), "utf-8-sig", newline="\r\n"
    )
    assert load_preset(str(copy)) == load_preset(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[triplet]\nepoch = 3", r"unknown setting triplet.epoch \(did you mean triplet.epochs"),
        ("[netwrok]\nheight = 32", r"unknown setting netwrok \(did you mean network"),
        ("[triplet]\nepochs = 0", "epochs must be from 1"),
        ("[triplet]\nepochs = 'many'", "triplet.epochs: .*integer"),
        ("[thresholds]\nnaive = 60", "naive must be from -1 to 1, not 60"),
        ("[thresholds]\nnaive = 'auto'", "thresholds.naive"),
        ("[network]\noptions = {checkpoint_path = 'x.pt'}", "network.options"),
        ("[discriminant]\nchannels = 8", r"\[discriminant\] has no effect"),
        ("[network", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_preset_is_named(tmp_path, text, cause):
    (path := tmp_path / "mine.toml").write_text(f'base = "paper"\n{text}\n')
    with pytest.raises(VeriCamError, match=rf"mine\.toml.*{cause}"):
        load_preset(str(path))


def test_an_unknown_preset_lists_the_shipped_ones():
    with pytest.raises(VeriCamError, match=r"'papr'.*default, gpu, paper"):
        load_preset("papr")


def test_another_backbone_does_not_inherit_the_bases_shape(tmp_path):
    for base in ("default", "paper-small"):
        (path := tmp_path / "mine.toml").write_text(
            f'base = "{base}"\nnetwork.backbone = "resnet18"'
        )
        network = load_preset(str(path)).network
        assert (network.options, network.layers) == ({}, [-1])

import numpy as np
import pytest
import scipy.fft
from PIL import Image, ImageFilter

from vericam_assets.embedding.signature import SIGNATURE_LENGTH, measure_signature
from vericam_assets.sources.images import decode
from vericam_assets.synthetic.scenes import Street
from vericam_assets_tests.support import encoded, picture


def street(seed):
    rng = np.random.default_rng(seed)
    return Street(rng).photograph("afternoon", False, rng)[0].resize((352, 240))


def distance(first, second):
    return np.abs(measure_signature(first) - measure_signature(second)).mean()


def test_the_spectrum_matches_a_plain_transform_of_each_block():
    grey = np.random.default_rng(0).integers(0, 256, (27, 43), dtype=np.uint8)
    image = Image.fromarray(grey).convert("RGB")
    luma = np.asarray(image.convert("YCbCr"))[..., 0]
    blocks = [luma[y : y + 8, x : x + 8] for y in range(0, 24, 8) for x in range(0, 40, 8)]
    plain = np.log(np.abs(scipy.fft.dctn(blocks, axes=(1, 2), norm="ortho")) + 0.5).mean(axis=0)
    assert measure_signature(image)[:64] == pytest.approx(plain.ravel(), abs=1e-3)


def test_it_follows_the_device_more_than_the_street():
    def soft(seed):
        return street(seed).filter(ImageFilter.GaussianBlur(1))

    def harsh(seed):
        return decode(encoded(street(seed).filter(ImageFilter.SHARPEN), "JPEG", quality=95), 224)

    assert max(distance(soft(0), soft(1)), distance(harsh(0), harsh(1))) < distance(
        soft(0), harsh(0)
    )


def test_a_large_jpeg_and_its_lossless_twin_are_seen_at_one_scale():
    data = encoded(street(0).resize((1920, 1080)), "JPEG", quality=95)
    reduced, whole = decode(data, 224), decode(data, 1080)
    assert (reduced.size, whole.size) == ((480, 270), (1920, 1080))
    assert distance(reduced, whole) < distance(reduced, decode(data, 1080).reduce(5)) / 2


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (15, 17), (500, 9)], ids=str)
def test_any_picture_has_one(size):
    for image in (picture(size=size), Image.new("RGB", size)):
        signature = measure_signature(image)
        assert signature.shape == (SIGNATURE_LENGTH,)
        assert np.isfinite(signature).all()

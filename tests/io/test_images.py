import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageOps

from spotlane import InputError, read_image
from spotlane.settings import ImageSettings

RNG = np.random.default_rng(0)
SCAN = RNG.integers(100, 40_000, (2, 48, 64), dtype=np.uint16)
PHOTO = RNG.integers(0, 256, (48, 64, 3), dtype=np.uint8)


def genepix(path, pages, **options):
    with tifffile.TiffWriter(path) as file:
        for plane, label in pages:
            file.write(plane, description=label, metadata=None, **options)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw", "byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
        {"imagej": True, "metadata": {"axes": "CYX"}},
        {"ome": True, "metadata": {"axes": "CYX"}},
    ],
)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_every_kind_of_tiff_gives_the_same_pixels(tmp_path, options, dtype):
    tifffile.imwrite(tmp_path / "scan.tif", SCAN.astype(dtype), **options)
    image = read_image(tmp_path / "scan.tif")
    np.testing.assert_array_equal(image.pixels, SCAN)
    assert (image.channels, image.linear, image.pixel_size) == (("1", "2"), True, None)


def test_32_bit_counts_keep_their_values():
    counts = SCAN.astype(np.uint32) * 20
    np.testing.assert_array_equal(read_image(counts).pixels, counts)


def test_genepix_previews_and_ratio_pages_are_left_out(tmp_path):
    pages = [
        (SCAN[0, ::4, ::4], "635 [W1]"),
        (SCAN[1], "532 [W2]"),
        (SCAN[0], "635 [W1]"),
        (SCAN[0] // 2, "635/532 [R1]"),
    ]
    position = [(286, "2I", 1, (3, 20), False), (287, "2I", 1, (1, 2), False)]
    path = genepix(
        tmp_path / "scan.tif", pages, resolution=(2000, 2000), resolutionunit=3, extratags=position
    )
    image = read_image(path)
    np.testing.assert_array_equal(image.pixels, SCAN)
    assert (image.channels, image.pixel_size, image.origin) == (("635", "532"), 5, (1500, 5000))


def test_ome_and_imagej_keep_names_and_pixel_size(tmp_path):
    ome = {"axes": "CYX", "PhysicalSizeX": 2.5, "Channel": {"Name": ["Cy5", "Cy3"]}}
    imagej = {"axes": "CYX", "unit": "um", "Labels": ["Cy5", "Cy3"]}
    tifffile.imwrite(tmp_path / "a.ome.tif", SCAN, metadata=ome)
    tifffile.imwrite(tmp_path / "b.tif", SCAN, imagej=True, metadata=imagej, resolution=(0.4, 0.4))
    for image in map(read_image, tmp_path.iterdir()):
        assert (image.channels, image.pixel_size) == (("Cy5", "Cy3"), pytest.approx(2.5))


def test_typhoon_square_roots_are_undone_once(tmp_path):
    tags = [(33445, "I", 1, 2, False), (33446, "2I", 1, (1, 21025), False)]
    tifffile.imwrite(tmp_path / "a.gel", SCAN[0], photometric=0, extratags=tags, metadata=None)
    expected = SCAN[0].astype(float) ** 2 / 21025
    np.testing.assert_allclose(read_image(tmp_path / "a.gel").pixels[0], expected, rtol=1e-5)


@pytest.mark.parametrize("planarconfig", ["separate", "contig"])
def test_a_fourth_dye_saved_as_alpha_is_still_a_channel(tmp_path, planarconfig):
    dyes = np.concatenate([SCAN, SCAN // 3])
    stored = dyes if planarconfig == "separate" else np.moveaxis(dyes, 0, -1)
    tifffile.imwrite(tmp_path / "dyes.tif", stored, photometric="rgb", planarconfig=planarconfig)
    image = read_image(tmp_path / "dyes.tif")
    np.testing.assert_array_equal(image.pixels, dyes)
    assert not image.colour


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_a_palette_is_read_as_its_colours(tmp_path, suffix):
    picture = Pillow.fromarray(PHOTO).quantize(16)
    picture.save(tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(np.moveaxis(image.pixels, 0, -1), picture.convert("RGB"))
    assert image.channels == ("red", "green", "blue")


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Pillow.new("RGB", (32, 32), (200, 90, 30)).convert("CMYK").save(tmp_path / f"a.{suffix}")
    pixels = read_image(tmp_path / f"a.{suffix}").pixels
    np.testing.assert_allclose(pixels[:, 5, 5], (200, 90, 30), atol=2)


def test_16_bit_colour_png_keeps_its_depth(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([SCAN[0]] * 3))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels, SCAN[:1])


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_transparent_padding_is_marked_and_filled(tmp_path, suffix):
    alpha = np.full((48, 64), 255, np.uint8)
    alpha[:, :10] = 0
    Pillow.fromarray(np.dstack([PHOTO, alpha])).save(tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(image.valid, alpha > 0)
    assert (image.pixels[0, :, :10] == int(np.median(PHOTO[:, 10:, 0]))).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_and_said_not_to_be_linear(tmp_path, orientation):
    exif = Pillow.Exif()
    exif[0x0112] = orientation
    Pillow.fromarray(PHOTO).save(tmp_path / "a.jpg", exif=exif)
    with Pillow.open(tmp_path / "a.jpg") as picture:
        expected = np.moveaxis(np.array(ImageOps.exif_transpose(picture)), -1, 0)
    image = read_image(tmp_path / "a.jpg")
    np.testing.assert_array_equal(image.pixels, expected)
    assert "not linear" in image.warnings[0]


def test_files_are_channels_and_can_be_chosen(tmp_path):
    paths = [genepix(tmp_path / f"{n}.tif", [(p, None)]) for n, p in enumerate(SCAN)]
    image = read_image(paths, ImageSettings.build(channels="2,1"))
    np.testing.assert_array_equal(image.pixels, SCAN[::-1])
    with pytest.raises(InputError, match="Choose from 1 to 2"):
        read_image(paths, ImageSettings(channels=(3,)))
    tifffile.imwrite(paths[1], SCAN[1, :20])
    with pytest.raises(InputError, match="same size"):
        read_image(paths)


@pytest.mark.parametrize(("clip", "ceiling"), [(65535, 65535), (4095, 4095), (30_000, 30_000)])
def test_the_ceiling_is_where_pixels_pile_up(clip, ceiling):
    assert read_image(np.minimum(SCAN, clip)).saturation == ceiling


def test_nan_pixels_are_invalid_and_the_callers_array_is_untouched():
    array = SCAN[0].astype(np.float32)
    array[:5] = np.nan
    image = read_image(array)
    assert np.isfinite(image.pixels).all()
    np.testing.assert_array_equal(image.valid, np.isfinite(array))
    assert np.isnan(array[:5]).all()


@pytest.mark.parametrize(
    "source",
    [np.full((20, 20), np.nan), np.ones((1, 1)), np.ones(9), np.ones((40, 20, 20)), [], None, "no"],
)
def test_what_is_no_image_is_refused(source):
    with pytest.raises(InputError):
        read_image(source)


def test_a_vast_image_is_refused_from_its_header(tmp_path):
    tile = zlib.compress(bytes(4096**2))
    tiles = (tile for _ in range(100))
    options = {"shape": (40960, 40960), "dtype": "uint8", "tile": (4096, 4096)}
    tifffile.imwrite(tmp_path / "vast.tif", tiles, compression="zlib", **options)
    with pytest.raises(InputError, match="the limit is"):
        read_image(tmp_path / "vast.tif")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    genepix(folder / "a.tif", zip(SCAN, ["635 [W1]", "532 [W2]"], strict=True), compression="lzw")
    for suffix in ("png", "jpg", "gif", "bmp"):
        Pillow.fromarray(PHOTO).save(folder / f"a.{suffix}")
    return folder


@given(st.floats(0, 0.99))
def test_a_tiff_cut_short_never_loses_a_channel_silently(saved, share):
    data = (saved / "a.tif").read_bytes()
    (saved / "cut").write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError):
        read_image(saved / "cut")


@pytest.mark.filterwarnings("ignore")  # the decoders remark on what they can repair
@settings(max_examples=300)
@given(
    st.sampled_from(["tif", "png", "jpg", "gif", "bmp"]),
    st.dictionaries(st.integers(0, 300), st.integers(0, 255), min_size=1, max_size=4),
)
def test_a_damaged_file_gives_an_image_or_an_input_error(saved, suffix, damage):
    data = bytearray((saved / f"a.{suffix}").read_bytes())
    for place, byte in damage.items():
        data[place] = byte
    (saved / "damaged").write_bytes(data)
    try:
        image = read_image(saved / "damaged")
    except InputError as error:
        assert "damaged" in str(error) or "image" in str(error)
    else:
        assert image.pixels.shape == (len(image.channels), *image.shape)


@pytest.mark.parametrize(("clip", "dtype"), [(65520, np.uint16), (32767, np.int16), (1, "f4")])
def test_the_ceiling_of_shifted_signed_and_scaled_values_is_known(clip, dtype):
    pixels = (SCAN / 80_000 * clip).astype(dtype)
    pixels[0, :3, :3] = clip
    assert read_image(pixels).saturation == clip


@pytest.mark.parametrize("display", [PHOTO, PHOTO[..., 0]])
def test_a_full_size_page_for_display_is_left_out(tmp_path, display):
    path = genepix(tmp_path / "scan.tif", [(display, "view"), (SCAN[0], "raw")])
    np.testing.assert_array_equal(read_image(path).pixels, SCAN[:1])


def test_a_false_colour_table_leaves_16_bit_values_alone(tmp_path):
    table = RNG.integers(0, 2**16, (3, 2**16), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "scan.tif", SCAN[0], colormap=table, metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "scan.tif").pixels, SCAN[:1])


def test_channel_files_of_unlike_depths_get_a_warning(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SCAN[0])
    tifffile.imwrite(tmp_path / "b.tif", PHOTO[..., 0])
    assert "8 bits" in read_image([tmp_path / "a.tif", tmp_path / "b.tif"]).warnings[0]

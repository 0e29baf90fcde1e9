import numpy as np
import pytest
from PIL import Image

from viashap.images.sources import folder_labels, read_images

PIXELS = np.random.default_rng(0).integers(256, size=(4, 6, 8, 3), dtype=np.uint8)


def everything(images):
    return images.take(np.arange(len(images)))


@pytest.fixture
def folder(tmp_path):
    for name, pixels in zip(["cat/a.png", "cat/é b.BMP", "dog/a.tiff", "dog/more/b.png"], PIXELS, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    return tmp_path


def test_a_folder_gives_its_pixels_and_labels_in_order(folder):
    (folder / ".cache").mkdir()
    Image.new("RGB", (9, 9)).save(folder / ".cache" / "thumbnail.png")
    (folder / "cat" / "._a.png").write_bytes(b"a resource fork")
    (folder / "notes.txt").write_text("not an image")
    with pytest.warns(UserWarning, match=r"not images: 1, such as .*notes\.txt"):
        images = read_images(str(folder), None)
    np.testing.assert_array_equal(everything(images), PIXELS)
    assert folder_labels(str(folder), images, "y").tolist() == ["cat", "cat", "dog", "dog"]
    np.testing.assert_array_equal(everything(read_images(images.index[::-1], None)), PIXELS[::-1])


def test_grey_transparent_and_rotated_files_join_colour_ones(folder):
    Image.fromarray(PIXELS[0, ..., 0]).save(folder / "cat" / "a.png")
    Image.fromarray(PIXELS[3]).convert("RGBA").save(folder / "dog" / "more" / "b.png")
    exif = Image.Exif()
    exif[0x0112] = 6  # shown turned clockwise
    Image.fromarray(np.rot90(PIXELS[2])).save(folder / "dog" / "c.png", exif=exif)
    pixels = everything(read_images(folder, None))
    np.testing.assert_array_equal(pixels[0], PIXELS[0][..., [0, 0, 0]])
    np.testing.assert_array_equal(pixels[3:], PIXELS[2:])


def test_sixteen_bits_are_kept_and_never_mixed_with_eight(folder):
    deep = PIXELS[0, ..., 0].astype(np.uint16) * 200
    Image.fromarray(deep).save(folder / "scan.png")
    np.testing.assert_array_equal(everything(read_images(folder / "scan.png", None))[0, ..., 0], deep)
    with pytest.raises(ValueError, match=r"scan\.png has more than 8 bits"):
        read_images(folder, None)


def test_a_file_of_another_size_is_named_or_resized(folder):
    Image.new("RGB", (20, 10), (1, 2, 3)).save(folder / "dog" / "wide.png")
    with pytest.raises(ValueError, match=r"wide\.png is 10 × 20 pixels, not 6 × 8.*image_size"):
        everything(read_images(folder, None))
    np.testing.assert_array_equal(everything(read_images(folder, (6, 8)))[-1], np.full((6, 8, 3), (1, 2, 3)))


@pytest.mark.parametrize("kept", [0, 10, 100])
def test_a_cut_file_is_named(folder, kept):
    path = folder / "dog" / "more" / "b.png"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"b\.png cannot be read as an image"):
        everything(read_images(folder, None))


def test_wrong_folders(folder):
    (folder / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no image files"):
        read_images(folder / "empty", None)
    with pytest.raises(FileNotFoundError, match="typo"):
        read_images(folder / "typo", None)
    with pytest.raises(ValueError, match=r"a\.png is in no class's subfolder"):
        folder_labels(folder / "cat", read_images(folder / "cat", None), "y")
    with pytest.raises(ValueError, match="takes 5 channels"):
        read_images(folder, None, (6, 8, 5))


def test_one_image_needs_no_batch_axis():
    assert len(read_images(PIXELS[0], None, (6, 8, 3))) == len(read_images(PIXELS[0, ..., 0], None, (6, 8, 1))) == 1


@pytest.mark.parametrize(
    ("X", "size", "shape", "message"),
    [
        (np.moveaxis(PIXELS, 3, 1), None, None, "Channels go last"),
        (np.moveaxis(PIXELS, 3, 1), None, (6, 8, 3), "Channels go last"),
        (PIXELS[0], None, None, "along its first axis"),
        (PIXELS[..., :2], None, (6, 8, 3), r"\(4, 6, 8, 2\), but must hold images of shape \(6, 8, 3\)"),
        (PIXELS.reshape(4, -1), None, None, "reshape"),
        (PIXELS[:0], None, None, "no images"),
        ([], None, None, "no images"),
        ([PIXELS[0], PIXELS[1, :5]], None, None, "differ in shape"),
        (PIXELS.astype(str), None, None, "array of numbers"),
        (PIXELS, (8, 8), None, "Only files are resized"),
        (np.broadcast_to(0, (1, 4000, 4000, 3)), None, None, "past the limit"),
        (np.where(np.arange(4)[:, None, None, None] == 2, np.nan, PIXELS), None, None, "Image 2 holds NaN"),
    ],
)
def test_wrong_arrays(X, size, shape, message):
    with pytest.raises(ValueError, match=message):
        everything(read_images(X, size, shape))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_black_drawing_with_no_background_is_laid_on_white(mode, tmp_path):
    is_ink = PIXELS[0, ..., 0] > 128
    drawing = Image.fromarray(np.dstack([0 * PIXELS[0], 255 * is_ink.astype(np.uint8)]))
    drawing.convert(mode).save(tmp_path / "drawing.png")
    np.testing.assert_array_equal(everything(read_images(tmp_path, None))[0, ..., 0], np.where(is_ink, 0, 255))

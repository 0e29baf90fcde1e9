import pytest

from viashap.images.inputs import exact_patch_size


@pytest.mark.parametrize(
    ("height", "width", "expected"), [(8, 8, 2), (28, 28, 7), (32, 32, 8), (32, 64, 8), (224, 224, 32), (375, 500, 25)]
)
def test_the_patches_are_about_a_quarter_of_the_side_and_32_pixels_at_most(height, width, expected):
    assert exact_patch_size((height, width, 3)) == expected


def test_sides_that_no_patch_divides_get_a_size_that_does_work():
    with pytest.raises(ValueError, match=r"resize them to \(416, 640\)"):
        exact_patch_size((427, 640, 3))
    assert exact_patch_size((416, 640, 3)) == 32

import pytest
import torch

from viashap.images.backbones import build_network, start_network
from viashap.images.patches import PatchLayout
from viashap.neural.runtime import seeded
from viashap.settings.image_backbones import ResNet18, ResNet50, UNet


@pytest.mark.parametrize("kind", [ResNet18, ResNet50, UNet])
@pytest.mark.parametrize(("shape", "patch"), [((5, 7, 1), 1), ((18, 12, 7), 3), ((32, 32, 3), 16), ((140, 70, 2), 2)])
def test_an_absent_patch_is_worth_nothing_and_transfers_cancel(kind, shape, patch):
    layout = PatchLayout(shape, patch, 3)
    with seeded(0):
        network, x = build_network(kind(2), layout), torch.randn(2, *shape)
        torch.nn.init.normal_(network.decoder.head.weight)
    x[:, :patch, patch : 2 * patch] = 0
    values = network.attribute(x)
    assert values.shape == (2, layout.players, 3)
    assert (values.abs().sum((0, 2)) == 0).nonzero().tolist() == [[1]]
    assert (layout.player_of_pixels()[:patch, patch : 2 * patch] == 1).all()
    torch.testing.assert_close(network.bias + values.sum(1), network(x), atol=1e-4, rtol=0)
    assert not network.attribute(torch.zeros_like(x)).any()
    values.square().sum().backward()
    assert all(matrix.grad.isfinite().all() for matrix in network.hidden_matrices())


@pytest.mark.parametrize(("kind", "published"), [(ResNet18, 11_168_832), (ResNet50, 23_500_352)])
def test_resnets_have_the_usual_size_for_cifar(kind, published):
    with torch.device("meta"):
        trunk = build_network(kind(head="plain"), PatchLayout((32, 32, 3), 2, 10)).trunk
    assert sum(weights.numel() for weights in trunk.parameters()) == published


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A folder with a tiny transformers ResNet, and that model."""
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8, 16, 32], depths=[1, 2, 1, 1])
    with seeded(0):
        model = transformers.ResNetForImageClassification(config)
        model(torch.randn(4, 3, 64, 64))  # moves the norms' statistics off their first values
    folder = tmp_path_factory.mktemp("resnet")
    model.save_pretrained(folder)
    return folder, model.resnet.eval()


@pytest.mark.parametrize("channels", [3, 1])
def test_pretrained_features_are_those_of_transformers(published, channels):
    folder, source = published
    network, _ = start_network(ResNet50(pretrained=folder), PatchLayout((128, 128, channels), 16, 2), 0)
    x = torch.randn(2, channels + 1, 128, 128, generator=torch.Generator().manual_seed(0))
    expected = source(x[:, :-1].expand(-1, 3, -1, -1)).last_hidden_state
    torch.testing.assert_close(network.eval().trunk(x)[-1], expected, atol=1e-4, rtol=1e-4)


def test_a_model_from_pretrained_weights_opens_without_them(published, tmp_path):
    from viashap import ViaShapImageClassifier, load

    folder = tmp_path / "weights"
    published[1].save_pretrained(folder)
    X = torch.randint(256, (8, 16, 16, 3), generator=torch.Generator().manual_seed(0)).byte().numpy()
    model = ViaShapImageClassifier(ResNet50(4, pretrained=folder), 4, max_epochs=1).fit(X, [0, 1] * 4)
    model.save(tmp_path / "m.viashap")
    folder.rename(tmp_path / "gone")
    assert (load(tmp_path / "m.viashap").explain(X).values == model.explain(X).values).all()


def test_unsuitable_weights_are_refused(published, tmp_path):
    layout = PatchLayout((8, 8, 3), 2, 1)
    with pytest.raises(ValueError, match="layer_type is 'bottleneck', and must be 'basic'"):
        start_network(ResNet18(pretrained=published[0]), layout, 0)
    with pytest.raises(ValueError, match=f"{tmp_path.name}' is not a ResNet"):
        start_network(ResNet50(pretrained=tmp_path), layout, 0)

from itertools import product

import numpy as np
import pytest
import torch
import xarray as xr
from torch.nn import functional

import twin
from samples import SPEED, relative_error, scene_of
from twin.training.batg import BatG
from twin.training.deformable import DeformableConv2d
from twin.training.frontend import FrontEnd
from twin.training.metrics import THRESHOLDS, best_constant, f1_by_threshold, scores
from twin.training.symmetry import symmetries


def test_deformable_convolution_is_an_ordinary_one_moved_by_its_offsets():
    torch.manual_seed(0)
    layer, image = DeformableConv2d(3, 5), torch.randn(2, 3, 6, 9)
    ordinary = functional.conv2d(image, layer.weight, padding=1)
    torch.testing.assert_close(layer(image), ordinary, atol=1e-5, rtol=0)
    layer.offset_bias.data = torch.tensor([1.0] * 9 + [2.0] * 9)
    torch.testing.assert_close(layer(image)[..., :-1, :-2], ordinary[..., 1:, 2:], atol=1e-5, rtol=0)


@pytest.mark.parametrize("microphones", [1, 3, 4])
def test_every_microphone_reaches_the_output(microphones):
    torch.manual_seed(0)
    inputs = [torch.rand(2, microphones, *shape, requires_grad=True) for shape in ((8, 512), (16, 128))]
    logits = BatG(microphones, voxels=20, width=2).eval()(*inputs)
    logits.square().sum().backward()
    assert logits.shape == (2, 20, 20, 20)
    assert all(each.grad.abs().sum((0, 2, 3)).min() > 0 for each in inputs)


def test_the_front_end_compresses_an_echo_to_its_delay():
    recording = twin.echo(scene_of({"shape": "sphere", "radius": 0.09, "position": [1.48, 0, 0]}))
    front_end, pressure = FrontEnd(recording), torch.tensor(recording.pressure.values)
    front_end.set_floors(pressure)
    for spectrogram in front_end(pressure):
        frames = spectrogram.shape[-1]
        assert np.abs(spectrogram.argmax(-1).numpy() - frames * 2.781 / SPEED * 750e3 / front_end.delays).max() < 1.5


def test_scores_of_a_counted_case():
    predicted = torch.tensor([[1, 1, 1, 1, 0, 0], [0] * 6, [0] * 6]).bool()
    truth = torch.tensor([[1, 1, 0, 0, 1, 0], [0] * 6, [1] * 6]).bool()
    found = {name: values.tolist() for name, values in scores(predicted, truth).items()}
    assert found == {"precision": [2 / 4, 1, 0], "recall": [2 / 3, 1, 0], "f1": [4 / 7, 1, 0], "iou": [2 / 5, 1, 0]}


def test_f1_at_all_thresholds_at_once():
    torch.manual_seed(0)
    probability = torch.rand(3, 500)
    truth = torch.rand(3, 500) < probability
    expected = torch.stack([scores(probability > threshold, truth)["f1"] for threshold in THRESHOLDS], dim=1)
    torch.testing.assert_close(f1_by_threshold(probability, truth), expected)


def test_no_constant_prediction_beats_the_best():
    labels = np.random.default_rng(0).random((30, 2, 2, 2)) < np.linspace(0.02, 0.6, 8).reshape(2, 2, 2)

    def mean_f1(voxels):
        return scores(torch.tensor(voxels).bool().reshape(1, 2, 2, 2), torch.tensor(labels))["f1"].mean().item()

    best = best_constant(xr.Variable(("scene", "x", "y", "z"), labels), np.arange(30))
    assert mean_f1(best) == pytest.approx(max(map(mean_f1, product([0, 1], repeat=8))))


def test_a_mirrored_ping_is_the_ping_of_the_mirrored_scene(small_dataset):
    def example(position):
        pressure = twin.echo(scene_of({"shape": "sphere", "radius": 0.05, "position": position})).pressure.values[0]
        return torch.tensor(pressure), torch.tensor(np.linalg.norm(voxels - position, axis=-1) < 0.05)

    dataset = twin.open(small_dataset)
    voxels = np.stack(np.meshgrid(dataset.x, dataset.y, dataset.z, indexing="ij"), axis=-1)
    original, places = example([1.4, 0.2, 0.1]), set()
    for symmetry in symmetries(dataset):
        pressure, label = symmetry(*original)
        places.add(place := tuple(voxels[label].mean(axis=0).round(6).tolist()))
        assert relative_error(pressure, example(place)[0]).max() < 0.05
    assert len(places) == 8
    assert len(list(symmetries(dataset.assign_coords(y=dataset.y + 0.1)))) == 2

import numpy as np
import pytest

import twin
from oracles import brute_force_bits, reflector_covariance
from samples import directivity_of
from twin.core.geometry import equal_area_directions
from twin.information.channel import Channel
from twin.information.estimate import score

FREQUENCIES = np.arange(55e3, 67e3, 1e3)


def head_with(levels, frequencies=FREQUENCIES, **emitter):
    """From levels (direction, ear, frequency) in dB, over frontal directions."""
    vectors = equal_area_directions(2 * len(levels))[: len(levels)]
    return directivity_of(10 ** (levels.transpose(1, 2, 0) / 20), frequencies, vectors, **emitter)


def random_levels(directions, spread=1.0):
    rng = np.random.default_rng(1)
    return rng.normal(0, spread, (directions, 2, len(FREQUENCIES))) + rng.normal(0, 3, (directions, 2, 1))


@pytest.mark.parametrize("strength", [0, 15, 25, 35, 45, 80, 160])
def test_each_echo_scores_as_by_brute_force(strength):
    channel, rng = Channel(random_levels(150), FREQUENCIES), np.random.default_rng(0)
    truths = rng.integers(150, size=20)
    echoes, covariance = channel.draw(truths, strength, rng), reflector_covariance(FREQUENCIES)
    expected = [brute_force_bits(*pair, channel.vectors, covariance) for pair in zip(echoes, truths, strict=True)]
    error = np.abs(score(channel, echoes, truths) - expected).max()
    print(f"{strength} dB: {error:.1e} bit")
    assert error < 0.005


def test_the_whole_estimate_agrees_with_brute_force():
    levels, rng = random_levels(32, spread=0.5), np.random.default_rng(5)
    templates, covariance = levels.reshape(32, -1), reflector_covariance(FREQUENCIES)
    runs = [twin.info(head_with(levels), strength="25,70", seed=seed) for seed in range(4)]
    for index, strength in enumerate([25, 70]):
        truths = np.arange(1024) % 32
        echoes = np.maximum(strength + templates[truths] + rng.multivariate_normal(np.zeros(24), covariance, 1024), 30)
        expected = np.mean(
            [brute_force_bits(*pair, templates, covariance)[0] for pair in zip(echoes, truths, strict=True)]
        )
        found = np.mean([run.information[index] for run in runs])
        print(f"{strength} dB: {found:.2f} bit, brute force {expected:.2f}")
        assert 0.5 < expected < 4.5 and found == pytest.approx(expected, abs=0.1)
    assert all(run.standard_error.max() < 0.5 and run.draws.min() >= 8 for run in runs)


def test_a_head_without_cues_tells_nothing_despite_solver_error():
    frequencies = np.arange(55e3, 151e3, 1e3)
    levels = np.random.default_rng(0).normal(0, 0.02, (60, 2, 96)) + 5 * np.sin(frequencies / 1e4)
    most = float(twin.info(head_with(levels, frequencies)).information.max())
    print(f"{most:.3f} bit")
    assert most < 0.1


def test_four_distinct_groups_tell_two_bits():
    result = twin.info(head_with(np.repeat(random_levels(4, spread=6), 5, axis=0)), strength=90)
    np.testing.assert_allclose([result.information, result.lower_bound], 2, atol=0.01)


def test_the_emitter_counts_by_its_pattern_and_not_by_its_power():
    pattern = 10 ** (np.repeat(random_levels(4, spread=6)[:, 0], 5, axis=0).T / 20)
    head = head_with(np.zeros((20, 2, 12)), emitter=1e-6 * pattern, emitter_power=np.full(12, 1e-12))
    assert twin.info(head, strength=90).information.min() > 1.99
    assert twin.info(head, strength=90, emitter="omni").information.max() < 0.01


def test_a_sofa_file_gives_its_frontal_directions(data):
    result = twin.info(data / "sofa" / "MIT_KEMAR_normal_pinna.sofa", freq="2k:16k:1k", strength=90)
    assert (np.cos(np.radians(result.azimuth)) > -1e-9).all()
    assert 4 < result.information.mean() < np.log2(result.sizes["direction"])


def test_frequencies_that_were_not_solved_are_refused():
    with pytest.raises(twin.InputError, match="lacks 55500 Hz"):
        twin.info(head_with(random_levels(4)), freq="55k,55.5k")

import numpy as np
import sofar

import twin
from samples import directivity_of, level
from twin.core.geometry import equal_area_directions
from twin.core.sofa import open_directivity


def test_written_files_are_valid_and_read_back(tmp_path):
    ears = np.random.default_rng(0).normal(size=(2, 3, 10, 2)) @ [1, 1j]
    twin.save(directivity_of(ears, [1e3, 2e3, 3e3], equal_area_directions(10)), tmp_path / "head.sofa")
    sofa = sofar.read_sofa(str(tmp_path / "head.sofa"), verify=True)
    np.testing.assert_allclose(sofa.Data_Imag, ears.imag.transpose(2, 0, 1), rtol=1e-6)
    np.testing.assert_allclose(open_directivity(tmp_path / "head.sofa").ears, ears, rtol=1e-6)


def test_spectra_of_another_solver(data):
    head = open_directivity(data / "sofa" / "HRTF_FourPointHorPlane_r100cm.sofa")
    found = level(head.ears.sel(frequency=[1e3, 4e3]).isel(direction=1))
    np.testing.assert_allclose(found, [[4.61, 6.52], [-0.24, -0.55]], atol=0.01)


def test_measured_impulse_responses_reach_the_near_ear_first(data):
    head = open_directivity(data / "sofa" / "MIT_KEMAR_normal_pinna.sofa").isel(direction=278)
    responses = np.fft.irfft(np.pad(head.ears.values, [(0, 0), (1, 0)]))
    assert float(head.azimuth) == 90
    assert np.abs(responses).argmax(axis=1).tolist() == [37, 68]

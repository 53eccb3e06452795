"""Directivities in SOFA files (AES69), whose frame and time factor are ours."""

from pathlib import Path

import numpy as np
import xarray as xr

from twin.core.directivity import make_directivity
from twin.core.errors import InputError
from twin.core.geometry import angles
from twin.core.results import Result, open_as


def is_sofa(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".sofa"


def open_directivity(source: Result, frequencies: np.ndarray | None = None) -> xr.Dataset:
    """One of our directivities, or a SOFA file as one. Impulse responses are transformed at `frequencies`."""
    if not isinstance(source, xr.Dataset) and is_sofa(source):
        return _read_sofa(Path(source), frequencies)
    return open_as("directivity", source)


def _read_sofa(path: Path, frequencies: np.ndarray | None) -> xr.Dataset:
    try:
        sofa = xr.load_dataset(path, engine="netcdf4", decode_cf=False)
    except (OSError, ValueError):
        raise InputError(f"{path} is missing, damaged or not a SOFA file.") from None
    convention = sofa.attrs.get("SOFAConventions")
    if convention == "SimpleFreeFieldHRTF":
        frequencies = sofa["N"].values
        spectra = sofa["Data.Real"].values + 1j * sofa["Data.Imag"].values
    elif convention == "SimpleFreeFieldHRIR":
        responses, rate = sofa["Data.IR"].values, sofa["Data.SamplingRate"].values.flat[0]
        if frequencies is None:
            frequencies = np.fft.rfftfreq(responses.shape[-1], 1 / rate)[1:]
        if frequencies[-1] > rate / 2:
            raise InputError(f"{path} is sampled at {rate:g} Hz; ask for frequencies up to half of that.")
        radians_per_sample = 2 * np.pi * frequencies / rate
        spectra = responses @ np.exp(-1j * np.outer(np.arange(responses.shape[-1]), radians_per_sample))
        spectra *= np.exp(-1j * sofa["Data.Delay"].values[..., None] * radians_per_sample)
    else:
        raise InputError(f"{path} follows '{convention}'; SimpleFreeFieldHRIR and SimpleFreeFieldHRTF can be read.")
    positions = sofa["SourcePosition"]
    cartesian = positions.attrs.get("Type", "").lower() == "cartesian"
    directions = np.column_stack(angles(positions.values)) if cartesian else positions.values[:, :2]
    ears = spectra.transpose(1, 2, 0)
    names = sofa.attrs.get("EarNames", "left\nright").split("\n")  # the conventions put the left ear first
    if len(names) != len(ears):
        names = [str(number + 1) for number in range(len(ears))]
    return make_directivity(frequencies, directions, ear_names=names, ears=ears, inputs={"sofa": path.name})


def write_sofa(directivity: xr.Dataset, path: Path) -> None:
    """The ears as SimpleFreeFieldHRTF, which has no place for an emitter. The far field is entered as 1 km."""
    import sofar  # takes a second to import

    if "ears" not in directivity:
        raise InputError("A .sofa file holds ears, and this directivity has none; write a .nc file.")
    spectra = directivity.ears.transpose("direction", "ear", "frequency").values.astype(complex)
    distance = np.full(len(spectra), min(directivity.attrs.get("distance", np.inf), 1e3))
    sofa = sofar.Sofa("SimpleFreeFieldHRTF")
    sofa.Data_Real, sofa.Data_Imag, sofa.N = spectra.real, spectra.imag, directivity.frequency.values
    sofa.SourcePosition = np.column_stack([directivity.azimuth % 360, directivity.elevation, distance])
    ears = spectra.shape[1]
    sofa.ReceiverPosition = directivity.position.values[:ears] if "position" in directivity else np.zeros((ears, 3))
    sofa.GLOBAL_ApplicationName = "echotwin"
    sofa.add_attribute("GLOBAL_EarNames", "\n".join(directivity.ear.values))
    sofar.write_sofa(str(path), sofa)

"""Which of a scene's bands is which of another's: by wavelength, else by name, else by order."""

from collections.abc import Sequence

import numpy as np

from clearcube.errors import InputError, OptionError, band_number
from clearcube.raster.profile import Profile
from clearcube.raster.scene import Scene

_WAVELENGTH_LEEWAY = 0.08
_MEND = "give --band-map, with the coarse band for each fine one"


def shared_bands(scenes: Sequence[Scene]) -> list[list[int]]:
    """For each fine scene, its place for each of the bands that all have, in the order of the scene with the fewest."""
    model = min(scenes, key=lambda scene: len(scene.profile.bands))
    matches = [_fine_matches(scene, model) for scene in scenes]
    shared = np.array(matches).min(axis=0) >= 0
    if len(shared) > 2 * shared.sum():
        odd = scenes[int(np.argmax((np.array(matches) < 0).sum(axis=1)))]
        raise InputError(
            f"{odd.name}: has {_listed(odd.profile)}, but {model.name} has {_listed(model.profile)}; "
            "give fine images with the same bands, or name them as in --variable red,nir"
        )
    return [np.array(each)[shared].tolist() for each in matches]


def coarse_bands(scene: Scene, fine: Profile, band_map: Sequence[int] | None) -> list[int]:
    """The scene's band for each fine one."""
    count, wanted = len(scene.profile.bands), len(fine.bands)
    if band_map is not None:
        if len(band_map) != wanted or not all(0 <= band < count for band in band_map):
            raise OptionError(
                f"{scene.name}: --band-map must name one of its {count} bands for each of {wanted} fine ones"
            )
        return list(band_map)
    if (matches := _by_wavelength(scene.profile, fine)) is not None:
        for band in np.flatnonzero(np.array(matches) < 0):
            raise InputError(
                f"{scene.name}: has no band near {_listed(fine).split(', ')[band]}, "
                f"for fine band {band_number(band)}; {_MEND}"
            )
        return matches
    theirs, ours = _names(scene.profile), _names(fine)
    # B4 is another band on each sensor.
    if ours and set(ours) <= set(theirs) and (count == wanted or not any(name[1:].isdigit() for name in ours)):
        return [theirs.index(name) for name in ours]
    if count != wanted:
        raise InputError(
            f"{scene.name}: has {count} bands for {wanted} fine ones, and no wavelengths to match; {_MEND}"
        )
    return list(range(count))


def _fine_matches(scene: Scene, model: Scene) -> list[int]:
    """The scene's band for each of the model's, or -1."""
    if scene.profile.bands == model.profile.bands:
        return list(range(len(model.profile.bands)))
    if (matches := _by_wavelength(scene.profile, model.profile)) is not None:
        back = _by_wavelength(model.profile, scene.profile) or []
        return [match if match >= 0 and back[match] == band else -1 for band, match in enumerate(matches)]
    theirs, ours = _names(scene.profile), _names(model.profile)
    if ours and set(ours) <= set(theirs):
        return [theirs.index(name) for name in ours]
    if len(scene.profile.bands) != len(model.profile.bands) or set(ours) & set(theirs):
        return [-1] * len(model.profile.bands)
    return list(range(len(model.profile.bands)))


def _by_wavelength(profile: Profile, model: Profile) -> list[int] | None:
    theirs, ours = profile.nanometres, model.nanometres
    if theirs is None or ours is None:
        return None
    distances = abs(theirs / ours[:, None] - 1)
    matches: list[int] = np.where(distances.min(axis=1) > _WAVELENGTH_LEEWAY, -1, distances.argmin(axis=1)).tolist()
    return matches


def _names(profile: Profile) -> list[str]:
    """Empty unless each band has its own."""
    names = [(band.name or "").strip().lower() for band in profile.bands]
    return names if all(names) and len(set(names)) == len(names) else []


def _listed(profile: Profile) -> str:
    if (wavelengths := profile.nanometres) is not None:
        return ", ".join(f"{each:g} nm" for each in wavelengths)
    return ", ".join(_names(profile)) or f"{len(profile.bands)} band(s)"

"""Products as they are laid out, with few pixels."""

import h5py
import numpy as np
import rasterio
from pyhdf.SD import SD, SDC
from scenes import UTM, write_tiff

LANDSAT_SCALE, LANDSAT_OFFSET = 2.75e-5, -0.2
SINUSOIDAL = "+proj=sinu +R=6371007.181"


def landsat(folder, day, reflectance, cloudy=None, level="L2SP", place=UTM):
    """Bands 1 to 7, or as many as are given."""
    name = f"LC08_{level}_193023_{day:%Y%m%d}_20200822_02_T1"
    folder.mkdir(parents=True, exist_ok=True)
    files = {band: f"{name}_{'SR_' * (level == 'L2SP')}B{band}.TIF" for band in range(1, 8)}
    for band, image in zip(files, reflectance, strict=False):
        stored = ((image - LANDSAT_OFFSET) / LANDSAT_SCALE).round().astype("uint16")
        write_tiff(folder / files[band], stored[None], nodata=0, **place)
    quality = np.full((1, *reflectance.shape[1:]), 21824, "uint16")  # clear
    if cloudy is not None:
        quality[0][cloudy] = 22280
    write_tiff(folder / f"{name}_QA_PIXEL.TIF", quality, **place)

    def scaling(scale, offset):
        terms = {"MULT": scale, "ADD": offset}
        return {f"REFLECTANCE_{term}_BAND_{band}": value for term, value in terms.items() for band in files}

    groups = {
        "PRODUCT_CONTENTS": {"PROCESSING_LEVEL": f'"{level}"'}
        | {f"FILE_NAME_BAND_{b}": f'"{n}"' for b, n in files.items()},
        "IMAGE_ATTRIBUTES": {"SENSOR_ID": '"OLI_TIRS"', "DATE_ACQUIRED": day, "SUN_ELEVATION": 30.0},
        "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": scaling(LANDSAT_SCALE, LANDSAT_OFFSET),
        "LEVEL1_RADIOMETRIC_RESCALING": scaling(2e-5, -0.1),
    }
    lines = ["GROUP = LANDSAT_METADATA_FILE"]
    for group, entries in groups.items():
        lines += [
            f"  GROUP = {group}",
            *(f"    {key} = {value}" for key, value in entries.items()),
            f"  END_GROUP = {group}",
        ]
    (folder / f"{name}_MTL.txt").write_text("\n".join([*lines, "END_GROUP = LANDSAT_METADATA_FILE", "END"]))
    return folder / f"{name}_MTL.txt"


def structure(transform, shape):
    corners = transform * (0, 0), transform * shape[::-1]
    return "\t\tUpperLeftPointMtrs=({:f},{:f})\n\t\tLowerRightMtrs=({:f},{:f})\n".format(*corners[0], *corners[1])


def eos(path, fields, text):
    """HDF4 or HDF5, by the suffix. `fields` has each one's values and attributes."""
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, (values, attributes) in fields.items():
                file.create_dataset(f"HDFEOS/GRIDS/{len(values)}/Data Fields/{name}", data=values).attrs.update(
                    attributes
                )
            file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(text)
        return path
    file = SD(str(path), SDC.WRITE | SDC.CREATE)
    for name, (values, attributes) in fields.items():
        layer = file.create(name, getattr(SDC, values.dtype.name.upper()), values.shape)
        for key, value in attributes.items():
            layer.attr(key).set(SDC.FLOAT64, value)
        layer[:] = values
    file.attr("StructMetadata.0").set(SDC.CHAR8, text)
    file.end()
    return path


def modis(folder, day, reflectance, transform, state=None):
    """MOD09GA if there is a state, and else MCD43A4."""
    daily = state is not None
    path = folder / f"{'MOD09GA' if daily else 'MCD43A4'}.A{day:%Y%j}.h18v03.061.2020335090000.hdf"
    name, fill, factor = ("sur_refl_b0{}_1", -28672, 1e4) if daily else ("Nadir_Reflectance_Band{}", 32767, 1e-4)
    stored = np.nan_to_num(reflectance * 10000, nan=fill).round().astype("int16")
    fields = {
        name.format(n): (image, {"_FillValue": fill, "scale_factor": factor}) for n, image in enumerate(stored, 1)
    }
    fields |= {"state_1km_1": (state.astype("uint16"), {})} if daily else {}
    return eos(path, fields, structure(transform, stored.shape[1:]))


def sentinel2(folder, stored, classes=None, offset=-1000, suffix=".jp2"):
    """`stored` is by band name and pixel size. Level 2A if there are classes, and else 1C."""
    level, unit, added = ("1C", "", "RADIO") if classes is None else ("2A", "BOA_", "BOA")
    safe = folder / f"S2A_MSIL{level}_20221005T115411_N0400_R023_T33UUU_20221006T164454.SAFE"
    entries = []
    for (band, size), image in (stored if classes is None else {**stored, ("SCL", 20): classes}).items():
        name = f"T33UUU_20221005T115411_{band}"
        entries.append(f"GRANULE/T33UUU/IMG_DATA/{name if classes is None else f'R{size}m/{name}_{size}m'}")
        (path := safe / f"{entries[-1]}{suffix}").parent.mkdir(parents=True, exist_ok=True)
        place = {"crs": UTM["crs"], "transform": rasterio.Affine(size, 0, 3e5, 0, -size, 58e5)}
        exact = {"reversible": True, "quality": 100} if suffix == ".jp2" else {}
        with rasterio.open(path, "w", None, *image.shape[::-1], 1, dtype=image.dtype, **place, **exact) as file:
            file.write(image, 1)
    text = "<PRODUCT_START_TIME>2022-10-05T11:54:11.024Z</PRODUCT_START_TIME>"
    text += "".join(f"<IMAGE_FILE>{entry}</IMAGE_FILE>" for entry in entries)
    text += f"<{unit}QUANTIFICATION_VALUE>10000</{unit}QUANTIFICATION_VALUE>"
    for index, centre in enumerate([443, 493, 560, 665, 704, 740, 783, 833, 865, 945, 1374, 1614, 2202]):
        text += f'<{added}_ADD_OFFSET band_id="{index}">{offset}</{added}_ADD_OFFSET>' * bool(offset)
        text += f'<Spectral_Information bandId="{index}"><Wavelength><CENTRAL>{centre}</CENTRAL></Wavelength>'
        text += "</Spectral_Information>"
    (safe / f"MTD_MSIL{level}.xml").write_text(f"<User_Product>{text}</User_Product>")
    return safe


def enmap(folder, stored, centres):
    name = "ENMAP01-____L2A-DT0000001867_20220724T104526Z_008_V010302_20230628T165614Z"
    (folder := folder / name).mkdir()
    write_tiff(folder / f"{name}-SPECTRAL_IMAGE.TIF", stored, **UTM)
    write_tiff(folder / f"{name}-QL_QUALITY_CLOUD.TIF", stored[:1] * 0, **UTM)
    bands = "".join(
        f'<bandID number="{number}"><wavelengthCenterOfBand>{centre}</wavelengthCenterOfBand><FWHMOfBand>7</FWHMOfBand>'
        "<GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
        for number, centre in enumerate(centres, 1)
    )
    (folder / f"{name}-METADATA.XML").write_text(
        "<level_X><base><startTime>2022-07-24T10:45:26.5Z</startTime></base>"
        f"<specific><bandCharacterisation>{bands}</bandCharacterisation></specific></level_X>"
    )
    return folder


def lat_lon(rows, columns):
    row, column = np.indices((rows, columns))
    return 32 - 5e-4 * row + 1e-4 * column, -116 + 5e-4 * column + 1e-4 * row


def emit(folder, cube, centres):
    with h5py.File(path := folder / "EMIT_L2A_RFL_001_20241006T165148_2428011_003.nc", "w") as file:
        file.attrs["time_coverage_start"] = np.bytes_("2024-10-06T16:51:48+0000")
        file["downtrack"] = np.zeros(cube.shape[1])
        file["reflectance"] = cube.transpose(1, 2, 0)
        file["reflectance"].attrs["_FillValue"] = np.float32([-9999])
        file["location/lat"], file["location/lon"] = lat_lon(*cube.shape[1:])
        for key, values in {"wavelengths": centres, "fwhm": centres * 0 + 8, "good_wavelengths": centres > 500}.items():
            file[f"sensor_band_parameters/{key}"] = values.astype("float32")
    return path


def prisma(folder, stored, centres, level):
    """Three bands go to the VNIR cube and the rest to the SWIR cube, each beside a band that was not taken."""
    with h5py.File(path := folder / f"PRS_L{level}_STD_20201214060713_20201214060717_0001.he5", "w") as file:
        group = file.create_group(f"HDFEOS/SWATHS/PRS_L{level}_HCO")
        for detector, bands in {"Vnir": slice(3), "Swir": slice(3, None)}.items():
            cube = np.vstack([stored[:1] * 0, stored[bands][::-1]])
            group[f"Data Fields/{detector.upper()}_Cube"] = cube.transpose(1, 0, 2)
            file.attrs[f"List_Cw_{detector}"] = [0, *centres[bands][::-1]]
            file.attrs[f"List_Fwhm_{detector}"] = np.full(len(cube), 11.0)
            file.attrs.update({f"L2Scale{detector}Min": 0.1, f"L2Scale{detector}Max": 0.1 + 0.65535})
            file.attrs.update({f"ScaleFactor_{detector}": 100.0, f"Offset_{detector}": 2.0})
        for axis, values in zip(("Latitude", "Longitude"), lat_lon(*stored.shape[1:]), strict=True):
            group[f"Geolocation Fields/{axis}{'_VNIR' * (level == '1')}"] = values
        pan = file.create_group(f"HDFEOS/SWATHS/PRS_L{level}_PCO")
        pan["Data Fields/Cube"] = stored[0].repeat(6, 0).repeat(6, 1)
        pan["Geolocation Fields/Latitude"], pan["Geolocation Fields/Longitude"] = lat_lon(
            *pan["Data Fields/Cube"].shape
        )
        file.attrs.update(L2ScalePanMin=0.0, L2ScalePanMax=6.5535, ScaleFactor_Pan=10.0, Offset_Pan=0.0)
        file.attrs.update(Epsg_Code=32633, Product_ULcorner_easting=500_015.0, Product_ULcorner_northing=5_799_985.0)
    return path


def neon(folder, stored, centres):
    with h5py.File(path := folder / "NEON_D17_SJER_DP3_reflectance.h5", "w") as file:
        group = file.create_group("SJER/Reflectance")
        group.attrs["Band_Window_1_Nanometers"] = [400, 500]
        group["Reflectance_Data"] = stored.transpose(1, 2, 0)
        group["Reflectance_Data"].attrs.update(Scale_Factor=10000.0, Data_Ignore_Value=-9999.0)
        group["Metadata/Spectral_Data/Wavelength"] = centres
        group["Metadata/Coordinate_System/EPSG Code"] = "32633"
        group["Metadata/Coordinate_System/Map_Info"] = (
            "UTM, 1, 1, 500000, 5800000, 30, 30, 33, North, WGS-84, units=Meters, 0"
        )
    return path

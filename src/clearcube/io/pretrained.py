"""Other people's networks, which only LPIPS and the training of GFSRGAN need."""

from importlib.util import find_spec
from pathlib import Path

from safetensors import SafetensorError, safe_open

from clearcube.errors import InputError, MissingExtraError, MissingInputError, needs_extra
from clearcube.raster import Array

_ON_THE_HUB = {"vgg16": "timm/vgg16.tv_in1k", "vgg19": "timm/vgg19.tv_in1k"}
_CONVOLUTIONS = {13: "vgg16", 16: "vgg19"}


def read_vgg(source: str) -> tuple[str, dict[str, Array]]:
    """Which network it is, and its convolutions. `source` is "vgg16", "vgg19", or a safetensors file of either."""
    path = _download(_ON_THE_HUB[source.lower()]) if source.lower() in _ON_THE_HUB else Path(source)
    mend = "pass --vgg vgg16, vgg19, or the model.safetensors of either"
    try:
        with safe_open(path, "numpy") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys() if key.startswith("features.")}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path}: is no whole safetensors file ({error}); {mend}") from error
    if len(tensors) / 2 not in _CONVOLUTIONS:
        raise InputError(f"{path}: holds neither VGG16 nor VGG19; {mend}")
    return _CONVOLUTIONS[len(tensors) // 2], tensors


def lpips_heads() -> Path:
    """The file of LPIPS's linear layers for VGG16. Finding it spares importing torchmetrics."""
    package = find_spec("torchmetrics")
    if not package or not package.origin:
        raise MissingExtraError.of("LPIPS", "perceptual")
    return Path(package.origin).parent / "functional" / "image" / "lpips_models" / "vgg.pth"


def _download(model: str) -> Path:
    with needs_extra("downloading VGG", "perceptual"):
        from huggingface_hub import hf_hub_download
    try:
        return Path(hf_hub_download(model, "model.safetensors"))
    except OSError as error:
        raise MissingInputError(
            f"{model}: could not be downloaded from Hugging Face; check the connection, "
            "or pass --vgg with a copy of its model.safetensors"
        ) from error

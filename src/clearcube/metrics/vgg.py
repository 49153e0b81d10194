"""The features of an ImageNet VGG network, in which distance follows what people see."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

from clearcube.raster import Array

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STAGES = {13: (2, 2, 3, 3, 3), 16: (2, 2, 4, 4, 4)}


class Vgg:
    def __init__(self, tensors: Mapping[str, Array], device: torch.device, dtype: torch.dtype) -> None:
        """From the tensors `features.N.weight` and `features.N.bias` of VGG16 or VGG19."""
        places = sorted({int(key.split(".")[1]) for key in tensors})
        layers = iter(
            (
                torch.tensor(tensors[f"features.{place}.weight"]).to(device, dtype, memory_format=torch.channels_last),
                torch.tensor(tensors[f"features.{place}.bias"]).to(device, dtype),
            )
            for place in places
        )
        self.stages = [[next(layers) for _ in range(count)] for count in _STAGES[len(places)]]
        self.mean, self.deviation = (torch.tensor(each, device=device)[:, None, None] for each in (_MEAN, _DEVIATION))
        self.dtype = dtype

    def __call__(self, images: Tensor) -> list[Tensor]:
        """(image, colour, row, column) in 0..1 to each stage's last convolution, before its ReLU."""
        features = ((images - self.mean) / self.deviation).to(self.dtype, memory_format=torch.channels_last)
        found: list[Tensor] = []
        for stage in self.stages:
            if found:
                features = max_pool2d(features, 2).relu_()
            for place, (weight, bias) in enumerate(stage):
                features = conv2d(features.relu_() if place else features, weight, bias, padding=1)
            found.append(features)
        return found

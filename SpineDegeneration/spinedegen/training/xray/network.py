"""The network of both stages: a pretrained encoder, two more halvings for context, and a light decoder."""

from pathlib import Path

import torch
import torch.nn.functional as F
from monai.networks.blocks import Convolution
from torch import Tensor, nn

from spinedegen.training.resnet import Encoder


def _convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    return Convolution(2, inputs, outputs, stride, kernel, act="relu", norm="batch", bias=False)


def _doubled(features: Tensor, times: int = 2) -> Tensor:
    return F.interpolate(features, scale_factor=times, mode="bilinear")


class FilmNet(nn.Module):
    def __init__(self, downloads: Path | None, stages: int, stride: int, hints: int, outputs: int) -> None:
        super().__init__()
        self.encoder = Encoder(18, stages, downloads, channels=2 + hints)
        self.finest = stride // 4
        self.context = nn.ModuleList(
            nn.Sequential(_convolution(width, 112, 2), _convolution(112, 112))
            for width in (self.encoder.widths[-1], 112)
        )
        widths = [*self.encoder.widths[self.finest :], 112, 112]
        self.lateral = nn.ModuleList(_convolution(width, 64, kernel=1) for width in widths)
        self.merge = nn.ModuleList(_convolution(64, 64) for _ in widths[:-1])
        self.head = nn.Conv2d(64, outputs, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        with torch.autocast(pictures.device.type, enabled=False):
            grey = pictures[:, :1]

            def nearby(values: Tensor) -> Tensor:
                return _doubled(F.avg_pool2d(F.avg_pool2d(values, 8), 3, 1, 1, count_include_pad=False), 8)

            detail = grey - nearby(grey)  # local contrast looks alike from the neck to the pelvis
            inputs = torch.cat(
                [(detail / (nearby(detail.abs()) + 0.004)).clamp(-5, 5) * 0.7, grey * 2 - 1, pictures[:, 1:]], 1
            )
        features = self.encoder(inputs.contiguous(memory_format=torch.channels_last) if self.training else inputs)[
            self.finest :
        ]
        for block in self.context:
            features.append(block(features[-1]))
        merged = self.lateral[-1](features[-1])
        for n in reversed(range(len(self.merge))):
            merged = self.merge[n](_doubled(merged) + self.lateral[n](features[n]))
        return self.head(merged)

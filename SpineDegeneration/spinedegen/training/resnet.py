"""MONAI's 2D ResNet with ImageNet weights."""

from pathlib import Path

import torch
from monai.networks.nets import ResNet
from safetensors.torch import load_file

BLOCKS = {18: ("basic", [2, 2, 2, 2]), 34: ("basic", [3, 4, 6, 3]), 50: ("bottleneck", [3, 4, 6, 3])}


class Encoder(torch.nn.Module):
    """The stem and first stages. Gives each one's features, at strides 2, 4, 8, …"""

    def __init__(self, depth: int, stages: int, downloads: Path | None, channels: int = 3) -> None:
        """`downloads` is where the ImageNet weights are kept; with None, the weights are random."""
        super().__init__()
        block, layers = BLOCKS[depth]
        whole = ResNet(block, layers, [64, 128, 256, 512], 2, channels, 7, 2, feed_forward=False, bias_downsample=False)
        if downloads is not None:
            weights = load_file(_weights_file(depth, downloads))
            if channels != 3:  # grey goes into the first channel, and any others start unused
                grey = weights["conv1.weight"].sum(1, keepdim=True)
                weights["conv1.weight"] = torch.nn.functional.pad(grey, (0, 0, 0, 0, 0, channels - 1))
            missing = whole.load_state_dict(weights, strict=False).missing_keys
            assert all(name.startswith("layer") and int(name[5]) > stages for name in missing), missing
        self.stem = torch.nn.Sequential(whole.conv1, whole.bn1, torch.nn.ReLU())
        self.stages = torch.nn.ModuleList(
            [torch.nn.Sequential(whole.maxpool, whole.layer1), whole.layer2, whole.layer3, whole.layer4][:stages]
        )
        self.widths = [64] + [(64 if block == "basic" else 256) * 2**n for n in range(stages)]

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        features = [self.stem(pictures)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features


def _weights_file(depth: int, downloads: Path) -> Path:
    folder = downloads / f"resnet{depth}"
    if not (folder / "model.safetensors").exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors", local_dir=folder)
    return folder / "model.safetensors"

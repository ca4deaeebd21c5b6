"""The default classifier: three stages of ConvNeXt-Atto (Liu et al., 2022) that decide through a map of marks.

The finding is a soft maximum of that map along the tongue's border, and the map is a linear function of the
Grad-CAM layer. Grad-CAM therefore recovers the very map that the finding was read from. Each cell sees much of the
tongue, so the map shows which stretch of border is marked, and not each indentation.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tonguereport.analysis.crops import TONGUE_COLOUR
from tonguereport.analysis.networks.classifier import Classifier, Scores
from tonguereport.analysis.networks.layers import Standardise, doubled

_WIDTHS, _DEPTHS = (40, 80, 160), (2, 2, 6)
_MAP_WIDTH = 32
#: Grad-CAM reads this much where a mark is as likely as not, so weaker evidence still survives its ReLU.
EVEN_ODDS = 5.0
OFF_BAND = -1e4


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((width,), 1e-6))
        self.spatial = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.pointwise = nn.Sequential(
            nn.LayerNorm(width, eps=1e-6), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        change = self.pointwise(self.spatial(features).permute(0, 2, 3, 1)) * self.gain
        return features + change.permute(0, 3, 1, 2)


def _stage(index: int) -> nn.Sequential:
    width = _WIDTHS[index]
    if index:
        entry = [_ChannelNorm(_WIDTHS[index - 1]), nn.Conv2d(_WIDTHS[index - 1], width, 2, 2)]
    else:
        entry = [nn.Conv2d(3, width, 4, 4), _ChannelNorm(width)]
    return nn.Sequential(*entry, *(_Block(width) for _ in range(_DEPTHS[index])))


class MarkNet(Classifier):
    reads_band_only = True

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(TONGUE_COLOUR, 40)
        self.encoder = nn.ModuleList(_stage(index) for index in range(len(_WIDTHS)))
        self.lateral = nn.ModuleList(
            nn.Sequential(_ChannelNorm(width), nn.Conv2d(width, _MAP_WIDTH, 1)) for width in _WIDTHS[1:]
        )
        self.mix = nn.Conv2d(_MAP_WIDTH, _MAP_WIDTH, 3, padding=1)
        self.marks = nn.Conv2d(_MAP_WIDTH, 1, 1, bias=False)
        self.severity = nn.Linear(2 * _MAP_WIDTH, 1)

    def stages(self, images: Tensor) -> dict[str, Tensor]:
        features, stages = self.standardise(images), {}
        for index, stage in enumerate(self.encoder):
            features = stages[f"stage{index + 1}"] = stage(features)
        fine, coarse = (lateral(level) for lateral, level in zip(self.lateral, list(stages.values())[1:], strict=True))
        merged = functional.gelu(self.mix(functional.gelu(fine + doubled(coarse))))
        # Smoothing stops one place from showing as two peaks.
        stages["marks"] = functional.avg_pool2d(functional.avg_pool2d(merged, 2, 1, 1), 2, 1)
        return stages

    def mark_map(self, features: Tensor) -> Tensor:
        """Log-odds of a mark in each cell. In float32, since half precision ties neighbours into double peaks."""
        with torch.autocast(features.device.type, enabled=False):
            return self.marks(features.float()) - EVEN_ODDS

    def head(self, features: Tensor, band: Tensor) -> Scores:
        cells = band_cells(band, features)
        marked = self.mark_map(features).masked_fill(~cells, OFF_BAND).logsumexp((1, 2, 3))
        inside = features * cells
        pooled = torch.cat([4 * inside.sum((2, 3)) / cells.sum((2, 3)).clamp(min=1), inside.amax((2, 3))], 1)
        return Scores(marked, self.severity(pooled)[:, 0].float())


def band_cells(band: Tensor, like: Tensor) -> Tensor:
    """Which cells of the map `like` have their centre in the band."""
    stride = band.shape[-1] // like.shape[-1]
    return band[:, None, stride // 2 :: stride, stride // 2 :: stride] > 0

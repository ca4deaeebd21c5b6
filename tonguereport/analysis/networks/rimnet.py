"""The classifier of release 0.1's model files, which decides through a map of marks along the unrolled border.

Its log-odds are a soft maximum of that map, and the map is a linear function of the Grad-CAM layer. Grad-CAM therefore
recovers the very map that they were read from.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tonguereport.analysis.crops import TONGUE_COLOUR
from tonguereport.analysis.networks.classifier import Classifier, Scores
from tonguereport.analysis.networks.convnext import WIDTHS, ChannelNorm, encoder
from tonguereport.analysis.networks.layers import Standardise, doubled
from tonguereport.analysis.networks.overview import Overview

_MAP_WIDTH = 48
# Grad-CAM reads this much where a mark is as likely as not, so weaker evidence still survives its ReLU.
_EVEN_ODDS = 5.0
_STRIDE, _OFF_BAND = 8, -1e4


class RimNet(Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(TONGUE_COLOUR, 30)
        self.encoder = encoder()
        self.norms = nn.ModuleList(ChannelNorm(width) for width in WIDTHS[1:])
        self.lateral = nn.ModuleList(nn.Conv2d(width, _MAP_WIDTH, 1) for width in WIDTHS[1:])
        self.context = nn.Linear(sum(WIDTHS[1:]), _MAP_WIDTH)
        self.mix = nn.Conv2d(_MAP_WIDTH, _MAP_WIDTH, 3, padding=1)
        self.marks = nn.Conv2d(_MAP_WIDTH, 1, 1, bias=False)
        self.severity = nn.Linear(2 * _MAP_WIDTH, 1)
        self.overview = Overview()

    def look(self, images: Tensor) -> tuple[dict[str, Tensor], None]:
        features, stages = self.standardise(images), {}
        for index, stage in enumerate(self.encoder):
            features = stages[f"stage{index + 1}"] = stage(features)
        levels = [norm(level) for norm, level in zip(self.norms, list(stages.values())[1:], strict=True)]
        fine, coarse = (lateral(level) for lateral, level in zip(self.lateral, levels, strict=True))
        # A shallow hollow is more likely a mark on a tongue that has others.
        context = self.context(torch.cat([level.mean((2, 3)) for level in levels], 1))[..., None, None]
        merged = functional.gelu(self.mix(functional.gelu(fine + doubled(coarse))) + context)
        # Smoothing across the border stops one mark from showing as two peaks.
        stages["marks"] = functional.avg_pool2d(functional.avg_pool2d(merged, (2, 1), 1, (1, 0)), (2, 1), 1)
        return stages, None

    def head(self, features: Tensor, band: Tensor) -> Scores:
        cells = band[:, None, _STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] > 0
        marked = (self.marks(features) - _EVEN_ODDS).masked_fill(~cells, _OFF_BAND).logsumexp((1, 2)).logsumexp(1)
        inside = features * cells
        pooled = torch.cat([4 * inside.sum((2, 3)) / cells.sum((2, 3)).clamp(min=1), inside.amax((2, 3))], 1)
        return Scores(marked, self.severity(pooled)[:, 0].float())

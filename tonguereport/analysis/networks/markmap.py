"""The default classifier: one ConvNeXt that draws a map of marks on the straightened tongue, and decides by that map.

Its score is a soft maximum of the map, and the map is a linear function of the Grad-CAM layer. Grad-CAM therefore
recovers the very map that the finding was read from.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tonguereport.analysis.networks.classifier import MOST_COUNTED, Classifier, Impression, Scores
from tonguereport.analysis.networks.convnext import WIDTHS, ChannelNorm, encoder
from tonguereport.analysis.networks.layers import Standardise, doubled

STRIDE = 8
#: Grad-CAM reads this much where a mark is as likely as not, so that weaker evidence survives its ReLU.
EVEN_ODDS = 4.0
_MAP_WIDTH, _CUES = 48, 64
_OFF_BAND = -1e4


class MarkMap(Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise((124, 116, 104), 58)
        self.encoder = encoder()
        self.norms = nn.ModuleList(ChannelNorm(width) for width in WIDTHS[1:])
        self.lateral = nn.ModuleList(nn.Conv2d(width, _MAP_WIDTH, 1) for width in WIDTHS[1:])
        self.cues = nn.ModuleList(nn.Conv2d(width, _CUES, 1) for width in WIDTHS[1:])
        self.context = nn.Linear(4 * _CUES, _MAP_WIDTH)
        self.mix = nn.Conv2d(_MAP_WIDTH, _MAP_WIDTH, 3, padding=1)
        self.marks = nn.Conv2d(_MAP_WIDTH, 1, 1, bias=False)
        self.answers = nn.Linear(4 * _CUES, MOST_COUNTED + 1)
        self.underside = nn.Linear(4 * _CUES + WIDTHS[-1], 1)
        # A network that is never shown an underside must never see one.
        nn.init.zeros_(self.underside.weight)
        nn.init.constant_(self.underside.bias, -3)

    def look(self, images: Tensor) -> tuple[dict[str, Tensor], Impression]:
        features, stages = self.standardise(images), {}
        for number, stage in enumerate(self.encoder, 1):
            features = stages[f"stage{number}"] = stage(features)
        levels = [norm(level) for norm, level in zip(self.norms, list(stages.values())[1:], strict=True)]
        cues = [functional.gelu(cue(level)) for cue, level in zip(self.cues, levels, strict=True)]
        pooled = torch.cat([part for cue in cues for part in (2 * cue.mean((2, 3)), cue.amax((2, 3)) / 2)], 1)
        fine, coarse = (lateral(level) for lateral, level in zip(self.lateral, levels, strict=True))
        merged = self.mix(functional.gelu(fine + doubled(coarse)))
        # A shallow hollow is more likely a mark on a tongue that has others.
        stages["marks"] = functional.gelu(merged + self.context(pooled)[..., None, None])
        answers = self.answers(pooled).float()
        underside = self.underside(torch.cat([pooled, levels[-1].mean((2, 3))], 1)).float()
        return stages, Impression(answers[:, :-1], answers[:, -1], underside[:, 0])

    def mark_map(self, features: Tensor) -> Tensor:
        """Log-odds of a mark in each cell. In float32, since half precision ties neighbours into double peaks."""
        with torch.autocast(features.device.type, enabled=False):
            return self.marks(features.float())[:, 0] - EVEN_ODDS

    def head(self, features: Tensor, band: Tensor) -> Scores:
        return Scores(in_band(self.mark_map(features), band).logsumexp((1, 2)), None)


def in_band(mark_map: Tensor, band: Tensor) -> Tensor:
    """The map with no chance of a mark off the band, which has the input's size."""
    return mark_map.masked_fill(band[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE] == 0, _OFF_BAND)

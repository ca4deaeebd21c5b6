"""The rim network's second opinion, from the whole tongue at a lower resolution.

Unrolling the border loses the tongue's shape. This network sees that shape, places nothing, and errs on other photos.
"""

import torch
from torch import Tensor, nn

from tonguereport.analysis.crops import TONGUE_COLOUR
from tonguereport.analysis.networks.classifier import MOST_COUNTED, Impression
from tonguereport.analysis.networks.convnext import WIDTHS, encoder
from tonguereport.analysis.networks.layers import Standardise

_HIDDEN = 48


class Overview(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(TONGUE_COLOUR, 40)
        self.encoder = encoder()
        self.cues = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, _HIDDEN), nn.GELU()) for width in WIDTHS[1:]
        )
        self.answers = nn.Linear(2 * _HIDDEN * len(self.cues), MOST_COUNTED + 1)

    def forward(self, images: Tensor) -> Impression:
        features, pooled = self.encoder[0](self.standardise(images)), []
        for stage, cue in zip(self.encoder[1:], self.cues, strict=True):
            features = stage(features)
            cues = cue(features.permute(0, 2, 3, 1))
            pooled += [2 * cues.mean((1, 2)), cues.amax((1, 2)) / 2]
        answers = self.answers(torch.cat(pooled, 1)).float()
        return Impression(answers[:, :-1], answers[:, -1])

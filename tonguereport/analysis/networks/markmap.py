"""The default classifier: one ConvNeXt that draws a map of marks on the straightened tongue, and decides by that map.

Its score is a soft maximum of the map, and the map is a linear function of the Grad-CAM layer. Grad-CAM therefore
recovers the very map that the finding was read from.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tonguereport.analysis.networks.classifier import MOST_COUNTED, Classifier, Impression, Scores
from tonguereport.analysis.networks.convnext import WIDTHS, ChannelNorm, encode, encoder
from tonguereport.analysis.networks.layers import Standardise, doubled

STRIDE = 8
#: Grad-CAM reads this much where a mark is as likely as not, so that weaker evidence survives its ReLU.
EVEN_ODDS = 4.0
_MAP_WIDTH, _CUES = 48, 64
_OFF_BAND = -1e4
# In levels of 255: the darkest part of a mouth in a clear photo, and the colour of haze.
_BLACK, _HAZE = 25, 235


class MarkMap(Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise((124, 116, 104), 58)
        self.encoder = encoder(4)
        self.norms = nn.ModuleList(ChannelNorm(width) for width in WIDTHS[1:])
        self.lateral = nn.ModuleList(nn.Conv2d(width, _MAP_WIDTH, 1) for width in WIDTHS[1:])
        self.cues = nn.ModuleList(nn.Conv2d(width, _CUES, 1) for width in WIDTHS[2:])
        self.context = nn.Linear(4 * _CUES, _MAP_WIDTH)
        self.mix = nn.Conv2d(_MAP_WIDTH, _MAP_WIDTH, 3, padding=1)
        self.marks = nn.Conv2d(_MAP_WIDTH, 1, 1, bias=False)
        self.answers = nn.Linear(4 * _CUES, MOST_COUNTED + 1)
        self.underside = nn.Linear(WIDTHS[-1], 1)
        # A network that is never shown an underside must never see one.
        nn.init.zeros_(self.underside.weight)
        nn.init.constant_(self.underside.bias, -3)

    def look(self, images: Tensor, says: Tensor | None = None) -> tuple[dict[str, Tensor], Impression]:
        outputs = encode(self.encoder, self.standardise(images if self.training else _without_haze(images)), says)
        stages = {f"stage{number}": output for number, output in enumerate(outputs, 1)}
        levels = [norm(level) for norm, level in zip(self.norms, list(stages.values())[1:], strict=True)]
        cues = [functional.gelu(cue(level)) for cue, level in zip(self.cues, levels[1:], strict=True)]
        pooled = torch.cat([part for cue in cues for part in (2 * cue.mean((2, 3)), cue.amax((2, 3)) / 2)], 1)
        fine, middle, coarse = (lateral(level) for lateral, level in zip(self.lateral, levels, strict=True))
        merged = self.mix(functional.gelu(fine + doubled(middle + doubled(coarse))))
        # A shallow hollow is more likely a mark on a tongue that has others.
        stages["marks"] = functional.gelu(merged + self.context(pooled)[..., None, None])
        answers, underside = self.answers(pooled).float(), self.underside(levels[-1].mean((2, 3))).float()
        return stages, Impression(answers[:, :-1], answers[:, -1], underside[:, 0])

    def mark_map(self, features: Tensor) -> Tensor:
        """Log-odds of a mark in each cell. In float32, since half precision ties neighbours into double peaks."""
        with torch.autocast(features.device.type, enabled=False):
            return self.marks(features.float())[:, 0] - EVEN_ODDS

    def head(self, features: Tensor, band: Tensor) -> Scores:
        outside = band[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE] == 0
        return Scores(self.mark_map(features).masked_fill(outside, _OFF_BAND).logsumexp((1, 2)), None)


def _without_haze(images: Tensor) -> Tensor:
    """Marks are shading, and haze hides them. A mouth has dark corners, so their lightness tells how much there is."""
    images = images.float()
    darkest = images[..., ::2, ::2].detach().amin(1).flatten(1).topk(25, largest=False).values[:, -1]
    gain = (_HAZE - _BLACK) / (_HAZE - darkest).clamp((_HAZE - _BLACK) / 2, _HAZE - _BLACK)
    return (_HAZE + (images - _HAZE) * gain.view(-1, 1, 1, 1)).clamp(0, 255)

"""The tongue segmenter: a MobileNetV3-Small encoder (Howard et al., 2019) under a light U-shaped decoder.

The encoder is spelled out here because importing a model zoo would cost every run more than a second.
"""

from torch import Tensor, nn

from tonguereport.analysis.networks.layers import Standardise, conv_norm, doubled

INPUT_SIZE = 160

# Per stage, each block's kernel, expanded width, output width and squeezed width (0 for none).
# A stage's first block halves the resolution.
_STAGES = (
    ((3, 16, 16, 8),),
    ((3, 72, 24, 0), (3, 88, 24, 0)),
    ((5, 96, 40, 24), (5, 240, 40, 64), (5, 240, 40, 64), (5, 120, 48, 32), (5, 144, 48, 40)),
    ((5, 288, 96, 72), (5, 576, 96, 144), (5, 576, 96, 144)),
)


class _SqueezeExcite(nn.Sequential):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__(nn.Conv2d(width, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, width, 1), nn.Hardsigmoid())

    def forward(self, features: Tensor) -> Tensor:
        return features * super().forward(features.mean((2, 3), keepdim=True))


class _InvertedResidual(nn.Sequential):
    def __init__(self, inputs: int, shape: tuple[int, int, int, int], stride: int, activation: type[nn.Module]) -> None:
        kernel, expanded, outputs, squeezed = shape
        super().__init__(
            conv_norm(inputs, expanded, activation=activation) if expanded != inputs else nn.Identity(),
            conv_norm(expanded, expanded, kernel, stride, expanded, activation),
            _SqueezeExcite(expanded, squeezed) if squeezed else nn.Identity(),
            conv_norm(expanded, outputs, activation=nn.Identity),
        )
        self.keeps_shape = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed = super().forward(features)
        return features + changed if self.keeps_shape else changed


class _Merge(nn.Module):
    """Bring coarse features up one level and sharpen them with the encoder's."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, width, 1)
        self.fine = conv_norm(fine, width)
        self.mix = conv_norm(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(doubled(self.coarse(coarse)) + self.fine(fine))


class Segmenter(nn.Module):
    """Gives three maps at half the input's size: the tongue's logit, and x and y of the root-to-tip direction."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise((124, 116, 104), 58)
        self.encoder = nn.ModuleList([conv_norm(3, 16, 3, 2, activation=nn.Hardswish)])
        width = 16
        for depth, shapes in enumerate(_STAGES):
            stage = nn.Sequential()
            for shape in shapes:
                stage.append(_InvertedResidual(width, shape, 1 if stage else 2, nn.ReLU if depth < 2 else nn.Hardswish))
                width = shape[2]
            self.encoder.append(stage)
        self.decoder = nn.ModuleList([_Merge(96, 48, 64), _Merge(64, 24, 32), _Merge(32, 16, 16), _Merge(16, 16, 8)])
        self.outputs = nn.Conv2d(8, 3, 1)

    def forward(self, images: Tensor) -> Tensor:
        features, levels = self.standardise(images), []
        for stage in self.encoder:
            features = stage(features)
            levels.append(features)
        for merge, fine in zip(self.decoder, reversed(levels[:-1]), strict=True):
            features = merge(features, fine)
        return self.outputs(features)

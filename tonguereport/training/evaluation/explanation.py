"""The `explain` job: Grad-CAM at every convolutional stage of a model, as in the paper's Figure 7."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.crops import centre
from tonguereport.analysis.device import choose_device, colour_planes, upload
from tonguereport.analysis.gradcam import grad_cam_by_stage
from tonguereport.analysis.modelfile import load_model
from tonguereport.common.errors import InputError, UsageError
from tonguereport.common.files import write_whole
from tonguereport.common.messages import english
from tonguereport.intake.photos import require_photo
from tonguereport.records import Assessment
from tonguereport.report.figures import heat_overlay
from tonguereport.report.templating import percent

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}
_TILE, _CAPTION, _GAP, _ACROSS = 336, 30, 10, 3


def explain(path: Path, out: Path, model: str | Path = "default", device: str = "auto") -> Assessment:
    """Write the sheet to `out`, and return the photo's assessment."""
    if out.suffix.lower() not in _FORMATS:
        raise UsageError(f"--out must end in one of {', '.join(_FORMATS)}.")
    if out.exists() and path.exists() and out.samefile(path):
        raise UsageError("--out is the photo itself. Choose another name.")
    analyser = Analyser(load_model(model), choose_device(device))
    photo = require_photo(path)
    ((result, crop),) = analyser.examine([photo])
    if result.reason:
        raise InputError(f"{path}: {english(result.reason)} {english(f'advice.{result.reason.name}')}")
    assert crop
    layers = centre(crop.layers)
    batch = upload([layers], analyser.device)
    picture = crop.seen.cut(photo.pixels, (_TILE, _TILE))
    tiles = {"The photo": picture}
    for stage, maps in grad_cam_by_stage(analyser.classifier, colour_planes(batch), batch[..., 3]).items():
        cam = maps[0].cpu().numpy()
        laid = crop.laid_back(cv2.resize(cam, layers.shape[1::-1]))
        heat = cv2.convertScaleAbs(cv2.resize(laid, (_TILE, _TILE)), alpha=255 / (float(laid.max()) or 1))
        tiles[f"{stage}, {cam.shape[1]} x {cam.shape[0]}, peak {cam.max():.3g}"] = heat_overlay(picture, heat)
    finding = f"{english(f'finding.{result.finding}')}, probability {percent(result.probability or 0)}"
    title = f"{finding}. Stages have no common scale, so each is stretched to its own peak."
    content = io.BytesIO()
    _sheet(title, layers[..., :3], tiles).save(content, _FORMATS[out.suffix.lower()])
    write_whole(out, content.getvalue())
    return result


def _sheet(title: str, network_input: np.ndarray, tiles: dict[str, np.ndarray]) -> Image.Image:
    across, down = _TILE + _GAP, _TILE + _CAPTION
    banner = ImageOps.contain(Image.fromarray(network_input), (_ACROSS * across - _GAP, _TILE))
    top = 2 * _CAPTION + banner.height
    sheet = Image.new("RGB", (_ACROSS * across + _GAP, top + -(-len(tiles) // _ACROSS) * down + _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)

    def place(picture: Image.Image, caption: str, x: int, y: int) -> None:
        pen.text((x, y + _GAP // 2), caption, "black", font)
        sheet.paste(picture, (x, y + _CAPTION))

    pen.text((_GAP, _GAP), title, "black", font)
    place(banner, "The network's input", _GAP, _CAPTION)
    for index, (caption, pixels) in enumerate(tiles.items()):
        place(Image.fromarray(pixels), caption, _GAP + index % _ACROSS * across, top + index // _ACROSS * down)
    return sheet

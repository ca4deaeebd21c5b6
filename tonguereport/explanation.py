"""The `explain` job: Grad-CAM at every convolutional stage of a model, as in the paper's Figure 7."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.crops import centre, crop_tongue
from tonguereport.analysis.device import choose_device, colour_planes, upload
from tonguereport.analysis.gradcam import grad_cam_by_stage
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.segmentation import find_tongues
from tonguereport.errors import InputError, UsageError
from tonguereport.files import write_whole
from tonguereport.intake.photos import require_photo
from tonguereport.messages import english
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
    (result,) = analyser.assess([photo])
    if result.reason:
        raise InputError(f"{path}: {english(result.reason)} {english(f'advice.{result.reason.name}')}")
    ((tongue,),) = find_tongues(analyser.segmenter, [photo.pixels], analyser.device)
    layers = centre(crop_tongue(photo.pixels, tongue.outline, analyser.preprocessing).layers)
    batch = upload([layers], analyser.device)
    picture = cv2.resize(layers[..., :3], (_TILE, _TILE), interpolation=cv2.INTER_CUBIC)
    tiles = {"The network's input": picture}
    for stage, maps in grad_cam_by_stage(analyser.classifier, colour_planes(batch), batch[..., 3]).items():
        cam = maps[0].cpu().numpy()
        heat = cv2.convertScaleAbs(cv2.resize(cam, (_TILE, _TILE)), alpha=255 / (float(cam.max()) or 1))
        tiles[f"{stage}, {len(cam)} x {len(cam)}, peak {cam.max():.3g}"] = heat_overlay(picture, heat)
    finding = f"{english(f'finding.{result.finding}')}, probability {percent(result.probability or 0)}"
    content = io.BytesIO()
    _sheet(tiles, f"{finding}. Stages have no common scale, so each is stretched to its own peak.").save(
        content, _FORMATS[out.suffix.lower()]
    )
    write_whole(out, content.getvalue())
    return result


def _sheet(tiles: dict[str, np.ndarray], title: str) -> Image.Image:
    across, down = _TILE + _GAP, _TILE + _CAPTION
    sheet = Image.new("RGB", (_ACROSS * across + _GAP, -(-len(tiles) // _ACROSS) * down + _CAPTION + _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    pen.text((_GAP, _GAP), title, "black", font)
    for index, (caption, pixels) in enumerate(tiles.items()):
        x, y = _GAP + index % _ACROSS * across, _CAPTION + index // _ACROSS * down
        pen.text((x, y + _GAP // 2), caption, "black", font)
        sheet.paste(Image.fromarray(pixels), (x, y + _CAPTION))
    return sheet

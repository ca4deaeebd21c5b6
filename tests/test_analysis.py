import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_grad_cam import GradCAM

from support import analyser, assess, phantom
from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.crops import CROP_SIZE, INSET, Preprocessing, centre, crop_tongue
from tonguereport.analysis.device import colour_planes, upload
from tonguereport.analysis.findings import Reading, conclude
from tonguereport.analysis.gradcam import grad_cam
from tonguereport.analysis.modelfile import Calibration, load_model
from tonguereport.geometry import Window, filled, outlines
from tonguereport.intake.photos import Photo
from tonguereport.pictures import decode

MODELS = ("default", "paper")
CALIBRATION = Calibration(1, 0, 0.5, 0.3, 0.7, heat_scale=1, mark_level=0.5, severe_threshold=0)


def cropped(kind, preprocessing):
    return crop_tongue(phantom(kind).pixels, outlines(phantom(kind).mask)[0], preprocessing)


class _Split(torch.nn.Module):
    """Puts a module at the Grad-CAM layer for pytorch-grad-cam to hook."""

    def __init__(self, network, band):
        super().__init__()
        self.network, self.band, self.layer = network, band, torch.nn.Identity()

    def forward(self, images):
        return self.network.head(self.layer(self.network.features(images.requires_grad_())), self.band).marked


@pytest.mark.parametrize("model", MODELS)
def test_grad_cam_agrees_with_pytorch_grad_cam(model):
    own = analyser(model)
    batch = upload([centre(cropped(kind, own.preprocessing).layers) for kind in ("severe", "light")], own.device)
    images, band = colour_planes(batch).float(), batch[..., 3]
    _, maps = grad_cam(own.classifier, images, band)
    split = _Split(own.classifier, band)
    with GradCAM(split, [split.layer]) as reference:
        expected = reference(images.clone(), [lambda score: score] * 2)
    for ours, theirs in zip(maps.numpy(), expected, strict=True):
        stretched = cv2.resize(ours - ours.min(), theirs.shape)
        assert np.abs(stretched / stretched.max() - theirs).max() < 0.01


def test_the_paper_models_class_scores_are_opposites():
    """So the log-odds that Grad-CAM explains are a multiple of the tooth-marked score."""
    unmarked, marked = analyser("paper").classifier.classes.weight
    assert torch.allclose(unmarked, -marked, atol=1e-3) and marked.abs().max() > 0.01


@pytest.mark.parametrize("model", MODELS)
def test_a_result_does_not_depend_on_its_batch(model):
    pictures = [phantom(kind).pixels for kind in ("clean", "closed", "severe", "light")]
    for together, picture in zip(assess(*pictures, model=model), pictures, strict=True):
        (alone,) = assess(picture, model=model)
        assert (together.status, together.finding, together.regions) == (alone.status, alone.finding, alone.regions)
        assert together.probability == pytest.approx(alone.probability, abs=2e-4)


@pytest.mark.parametrize("model", MODELS)
def test_a_clean_tongue_has_no_regions_and_stays_cool(model):
    clean, marked = assess(phantom("clean").pixels, phantom("severe").pixels, model=model)
    assert (clean.finding, clean.grade, clean.regions) == ("not_tooth_marked", "none", ())
    assert marked.finding == "tooth_marked"
    assert decode(clean.exhibit.heat).max() < decode(marked.exhibit.heat).max() / 2


def test_regions_cover_known_indentations_on_both_sides():
    light = phantom("light")
    (result,) = assess(light.pixels)
    assert {region.side for region in result.regions} == {"left", "right"}
    for region in result.regions:
        assert max(cv2.pointPolygonTest(np.array(region.contour), mark, True) for mark in light.marks) > -10
    found = filled(np.array(result.tongue.outline), light.mask.shape[::-1]) > 0
    assert 2 * (found & light.mask).sum() / (found.sum() + light.mask.sum()) > 0.95


def concluded(log_odds, cam, scale=1):
    tongue = phantom("clean")
    crop, photo = cropped("clean", Preprocessing(1.28, False)), Photo(tongue.pixels, (720 * scale, 800 * scale))
    return conclude(photo, outlines(tongue.mask)[0], crop, Reading(log_odds, 1, cam, True), CALIBRATION), crop


def test_an_all_zero_map_is_a_borderline_positive_with_no_invented_box():
    result, _ = concluded(5, np.zeros((28, 28), np.float32))
    assert (result.finding, result.borderline, result.localised, result.regions) == ("tooth_marked", True, False, ())


@pytest.mark.parametrize("scale", [1, 4])
def test_a_peak_maps_back_to_its_own_pixels(scale):
    cam = np.zeros((28, 28), np.float32)
    cam[12, 3] = 1
    result, crop = concluded(5, cam, scale)
    ((x, y, width, height),) = (region.box for region in result.regions)
    share = (INSET + 8 * np.array([3.5, 12.5])) / CROP_SIZE
    assert (x + width / 2, y + height / 2) == pytest.approx(
        scale * (crop.window[:2] + share * crop.window[2:]), abs=scale
    )


@given(st.integers(0, 999), st.floats(-4, 4))
def test_regions_never_contradict_the_finding_or_leave_the_border(seed, log_odds):
    result, _ = concluded(log_odds, cv2.resize(np.random.default_rng(seed).random((9, 9), np.float32), (28, 28)))
    if result.finding == "not_tooth_marked":
        assert (result.regions, result.grade) == ((), "none")
    outline, (_, top, _, height) = np.array(result.tongue.outline), result.tongue.box
    for point in (point for region in result.regions for point in region.contour):
        assert cv2.pointPolygonTest(outline, point, True) > -3 and point[1] > top + height / 8


@given(st.integers(-20, 40), st.integers(-20, 40), st.integers(61, 200), st.integers(61, 200))
def test_a_cut_and_its_coordinates_agree(x, y, width, height):
    picture = np.zeros((100, 100), np.float32)
    picture[40, 40] = 1
    window = Window(x - 1, y - 1, width + 5, height + 5)
    moments = cv2.moments(window.cut(cv2.GaussianBlur(picture, (0, 0), 0.5), (256, 256)).clip(0))
    found = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert window.from_cut(found, (256, 256)) == pytest.approx((40, 40), abs=0.15)
    assert window.to_cut(window.from_cut(found, (256, 256)), (256, 256)) == pytest.approx(found)


SPOILED = {
    "no_tongue": lambda pixels: phantom("closed").pixels,
    "several_tongues": lambda pixels: np.hstack([pixels, phantom("clean").pixels]),
    "too_small": lambda pixels: cv2.resize(pixels, None, fx=0.15, fy=0.15, interpolation=cv2.INTER_AREA),
    "cut_off": lambda pixels: pixels[:, 240:],
    "too_dark": lambda pixels: pixels // 12,
    "washed_out": lambda pixels: cv2.convertScaleAbs(pixels, alpha=2.1),
    "no_colour": lambda pixels: np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3),
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 9),
    "turned": np.rot90,
}


@pytest.mark.parametrize("reason", SPOILED)
def test_a_spoiled_photo_gets_a_retake_and_no_finding(reason):
    (result,) = assess(SPOILED[reason](phantom("severe").pixels))
    assert (result.status, result.reason.name, result.finding, result.probability) == ("retake", reason, None, None)


def test_pictures_of_nothing_are_refused():
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    pictures = [
        noise,
        noise[:1, :1],
        noise[:2],
        *(np.full((300, 400, 3), colour, np.uint8) for colour in (0, 255, (220, 130, 140))),
    ]
    assert [result.reason.name for result in assess(*pictures)] == ["no_tongue"] * len(pictures)


def test_without_a_tongue_only_a_blur_is_kept():
    picture = np.kron(np.indices((40, 40)).sum(0) % 2 * 255, np.ones((20, 20))).astype(np.uint8)
    (result,) = assess(np.dstack([picture] * 3))
    assert decode(result.exhibit.picture).std() < 10


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("model", MODELS)
def test_cuda_gives_the_processors_findings(model):
    photos = [Photo(phantom(kind).pixels, (720, 800)) for kind in ("clean", "closed", "severe", "light")]
    on_gpu = Analyser(load_model(model), torch.device("cuda")).assess(photos)
    for ours, expected in zip(on_gpu, analyser(model).assess(photos), strict=True):
        assert (ours.finding, ours.probability) == (expected.finding, pytest.approx(expected.probability, abs=0.02))

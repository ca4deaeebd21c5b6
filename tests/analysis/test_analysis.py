import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_grad_cam import GradCAM

from support import analyser, assess, phantom
from tonguereport.analysis import rim
from tonguereport.analysis.crops import Preprocessing, centre, crop_tongue
from tonguereport.analysis.device import colour_planes, upload
from tonguereport.analysis.findings import conclude
from tonguereport.analysis.gradcam import grad_cam
from tonguereport.analysis.lean import lean_of
from tonguereport.analysis.modelfile import Calibration
from tonguereport.analysis.networks.markmap import EVEN_ODDS
from tonguereport.analysis.outputs import Output, classify
from tonguereport.analysis.quality import measure_quality
from tonguereport.analysis.regions import likely_count, trace_regions
from tonguereport.common.geometry import Window, filled, outlines, sampled, shrunk_for_show
from tonguereport.common.pictures import decode
from tonguereport.intake.photos import Photo

VIEWS = ("straight", "rim", "relief")
MODELS = ("default", "paper")
CALIBRATION = Calibration(1, 0, 0.5, 0.3, 0.7, heat_scale=1, mark_level=0.5, mark_softness=0.05, severe_threshold=0)


def cropped(kind, preprocessing):
    return crop_tongue(phantom(kind).pixels, outlines(phantom(kind).mask)[0], preprocessing)


class _Split(torch.nn.Module):
    """Puts a module at the Grad-CAM layer for pytorch-grad-cam to hook."""

    def __init__(self, network, band):
        super().__init__()
        self.network, self.band, self.layer = network, band, torch.nn.Identity()

    def forward(self, images):
        return self.network.head(
            self.layer(self.network.look(images.requires_grad_())[0].popitem()[1]), self.band
        ).marked


@pytest.mark.parametrize("model", MODELS)
def test_grad_cam_agrees_with_pytorch_grad_cam(model):
    own = analyser(model)
    batch = upload([centre(cropped(kind, own.preprocessing).layers) for kind in ("severe", "light")], own.device)
    images, band = colour_planes(batch).float(), batch[..., 3]
    *_, maps = grad_cam(own.classifier, images, band, half=False)
    split = _Split(own.classifier, band)
    with GradCAM(split, [split.layer]) as reference:
        expected = reference(images.clone(), [lambda score: score] * 2)
    for ours, theirs in zip(maps.numpy(), expected, strict=True):
        stretched = cv2.resize(ours - ours.min(), theirs.shape[::-1])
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


@pytest.mark.parametrize(("kind", "sides"), [("light", "LLR"), ("severe", "LLLRRR")])
def test_each_known_indentation_gets_a_region_of_its_own(kind, sides):
    light = phantom(kind)
    (result,) = assess(light.pixels)
    assert "".join(region.side[0].upper() for region in result.regions) == sides
    for mark in light.marks:
        assert sum(cv2.pointPolygonTest(np.array(one.contour), mark, True) > -3 for one in result.regions) == 1
    found = filled(np.array(result.tongue.outline), light.mask.shape[::-1]) > 0
    assert 2 * (found & light.mask).sum() / (found.sum() + light.mask.sum()) > 0.95


def concluded(log_odds, cam, scale=1, view="rim"):
    tongue = phantom("clean")
    crop, photo = cropped("clean", Preprocessing(view, 1.25)), Photo(tongue.pixels, (720 * scale, 800 * scale))
    return conclude(photo, outlines(tongue.mask)[0], crop, Output(cam, log_odds, 1, None), CALIBRATION), crop


def test_an_all_zero_map_is_a_borderline_positive_with_no_invented_box():
    result, _ = concluded(5, np.zeros((6, 64), np.float32))
    assert (result.finding, result.borderline, result.localised, result.regions) == ("tooth_marked", True, False, ())


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("view", VIEWS)
def test_heat_on_a_spot_maps_back_to_that_spot(view, scale):
    tongue, spot = phantom("clean"), phantom("light").marks[0]
    spotted = cv2.circle(tongue.pixels.copy(), spot, 7, (0, 255, 0), -1)
    layers = centre(crop_tongue(spotted, outlines(tongue.mask)[0], Preprocessing(view, 1.25)).layers)
    cam = cv2.GaussianBlur((layers[..., 1] > layers[..., 0].astype(int) + 100).astype(np.float32), (0, 0), 2)
    result, _ = concluded(5, cam / cam.max(), scale, view)
    ((x, y, width, height),) = (region.box for region in result.regions)
    assert (x + width / 2, y + height / 2) == pytest.approx(scale * np.add(spot, 0.5), abs=1.5 * scale)
    heat = decode(result.exhibit.heat)
    moments = cv2.moments(heat)
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    shown = Window(*result.exhibit.heat_window).from_cut(middle, heat.shape)
    assert shown == pytest.approx(scale * np.array(spot), abs=3 * scale)


@given(st.integers(60, 400), st.floats(0.7, 1.5), st.floats(-30, 30))
def test_the_rim_runs_down_the_left_and_up_the_right_with_the_tongue_below_it(half_width, length, lean):
    outline = cv2.ellipse2Poly((900, 900), (half_width, round(half_width * length)), round(lean), 0, 360, 3)
    places = rim.rim_places(np.array(outline), 0)
    outside, edge, inside = (
        np.array([cv2.pointPolygonTest(np.array(outline), point, True) for point in places[row, ::16].tolist()])
        for row in (0, rim.OUTSIDE, -1)
    )
    assert outside.max() < 0 < inside.min() and np.abs(edge).max() < 1 + half_width / 40
    left, tip, right = places[rim.OUTSIDE, [100, rim.LENGTH // 2, -100]] - 900
    assert left[0] < -half_width / 2 and right[0] > half_width / 2 and tip[1] > 0.6 * half_width


@pytest.mark.parametrize(
    ("heights", "regions"),
    [([0.9, 0.5, 0.9], 2), ([0.9, 0.89, 0.9], 1), ([0.5, 0, 0.49, 0, 0.51, 0, 0.5], 2), ([0.3], 0)],
)
def test_regions_are_the_likeliest_peaks_and_part_at_a_valley(heights, regions):
    heat = np.zeros((3, 16), np.float32)
    heat[1, 2 : 2 + len(heights)] = heights
    wide = cv2.resize(heat, (256, 48))
    assert len(trace_regions(wide, np.ones(wide.shape), level=0.48, softness=0.05)) == regions


def test_a_second_count_adds_only_peaks_that_are_there():
    assert [likely_count([0.9, 0.4, 0.1], 0.5, 0.02, second) for second in (None, 1, 3, 7)] == [1, 1, 2, 2]
    assert likely_count([], 0.5, 0.02, 5) == 0


@given(st.integers(601, 2500), st.integers(601, 2500))
def test_a_large_cut_keeps_its_size_and_place(width, height):
    picture = np.zeros((height, width), np.uint8)
    picture[-120:-60, -120:-60] = 255
    window = Window.whole(picture)
    moments = cv2.moments(cut := window.cut(picture, (160, 130)))
    found = window.from_cut(np.array([moments["m10"], moments["m01"]]) / moments["m00"], (160, 130))
    assert cut.shape == (130, 160) and found == pytest.approx((width - 90.5, height - 90.5), abs=0.7)


@given(st.floats(1.5, 9), st.integers(-60, 60))
def test_sampling_keeps_a_spot_in_its_place_and_as_sharp_at_any_scale(step, degrees):
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, step)
    matrix[:, 2] = 400 - matrix[:, :2] @ (30, 34)
    spot = np.zeros((800, 800), np.float32)
    spot[400, 400] = 1
    moments = cv2.moments(sampled(cv2.GaussianBlur(spot, (0, 0), step), matrix, 64))
    assert np.divide((moments["m10"], moments["m01"]), moments["m00"]) == pytest.approx((30, 34), abs=0.05)
    assert moments["mu20"] / moments["m00"] == pytest.approx(1 + 1 / 8, abs=0.08)


@given(st.integers(680, 2799))
def test_a_picture_shrunk_for_show_loses_no_thin_line(side):
    lines = np.zeros((side, side), np.uint8)
    lines[:, 20:-20:40] = 255
    shrunk = shrunk_for_show(lines, (680, 680))
    seen = np.diff(shrunk[340] > 0, prepend=False).sum() // 2
    assert shrunk.shape == (680, 680) and seen == np.count_nonzero(lines[0])


def test_the_map_explains_the_whole_finding():
    """The score is the soft maximum of the very map that is shown."""
    own = analyser()
    crop = cropped("light", own.preprocessing)
    (output,) = classify(own.classifier, [crop], own.device)
    in_band = centre(crop.layers)[4::8, 4::8, 3] > 0
    warm = output.cam[in_band & (output.cam > 0)]
    assert output.marked == pytest.approx(np.logaddexp.reduce(warm) - EVEN_ODDS, abs=0.1)


def turned(picture, degrees):
    matrix = cv2.getRotationMatrix2D((360, 400), degrees, 0.9)
    return cv2.warpAffine(picture, matrix, (720, 800), borderMode=cv2.BORDER_REPLICATE), matrix


@given(st.integers(-45, 45))
def test_the_lean_is_measured(degrees):
    tongue = phantom("light")
    pixels, mask = (turned(picture, degrees)[0] for picture in (tongue.pixels, tongue.mask.astype(np.uint8)))
    assert lean_of(pixels, outlines(mask)[0]) == pytest.approx(degrees, abs=4)


@pytest.mark.parametrize("degrees", [0, 30, -35, 55, -55])
def test_regions_cover_the_marks_of_a_leaning_tongue(degrees):
    pixels, matrix = turned(phantom("light").pixels, degrees)
    (result,) = assess(pixels)
    boxes, width = (
        np.array([region.box for region in result.regions]),
        0.9 * np.ptp(np.nonzero(phantom("light").mask)[1]),
    )
    marks = np.array(phantom("light").marks) @ matrix[:, :2].T + matrix[:, 2]
    assert np.linalg.norm(boxes[:, :2] + boxes[:, 2:] / 2 - marks, axis=1).max() < 0.06 * width
    assert 0.1 < np.median(boxes[:, 2:].max(1)) / width < 0.17
    (upright,) = assess(phantom("light").pixels)
    assert [region.side for region in result.regions] == [region.side for region in upright.regions]


@pytest.mark.parametrize(("degrees", "model"), [(70, "default"), (-70, "default"), (55, "paper")])
def test_a_lean_that_is_not_straightened_gets_a_retake(degrees, model):
    (result,) = assess(turned(phantom("light").pixels, degrees)[0], model=model)
    assert result.reason.name == "turned"


@pytest.mark.parametrize(("kind", "finding"), [("light", "tooth_marked"), ("clean", "not_tooth_marked")])
def test_haze_leaves_the_finding_alone(kind, finding):
    assert assess(cv2.convertScaleAbs(phantom(kind).pixels, None, 0.65, 80))[0].finding == finding


@given(st.integers(0, 999), st.floats(-4, 4), st.sampled_from(VIEWS))
def test_regions_never_contradict_the_finding_or_leave_the_border(seed, log_odds, view):
    result, _ = concluded(log_odds, np.random.default_rng(seed).random((9, 19), np.float32), view=view)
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


def test_two_tongues_traced_as_one_and_a_tongue_of_unsure_direction_are_faults():
    tongue = phantom("clean")
    wide = np.pad(tongue.mask, ((0, 0), (0, 720)))
    outline, touching = (outlines(mask)[0] for mask in (tongue.mask, wide | np.roll(wide, 350, 1)))
    pixels = np.hstack([tongue.pixels] * 2)
    faults = [measure_quality(pixels, *seen).fault() for seen in ((outline, 1), (outline, 0.1), (touching, 1))]
    assert faults == [None, "turned", "several_tongues"]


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

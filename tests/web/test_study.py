"""Blind reading and the agreement page."""

import re

import pytest

from support import pdf_pages
from tonguereport.clinic import blind, browsing
from web.desk import DAY, EARLIER, OTHER_WANG, WANG, User, key_of, page_of, photo_of


@pytest.fixture
def drawn(app, root):
    """Wang's earlier photo, which Dr Chen has signed, is for Dr Li to read."""
    User(app, "chen").sign(WANG, EARLIER, conclusion="severe", note="Chen's view")
    assert "1 photo is drawn" in root.post("/samples", reader="li", size=1, seed=7, last=EARLIER).text


def test_no_route_shows_the_result_until_it_is_read(drawn, app, li, amy):
    keys, photo = [key_of(WANG, EARLIER), key_of(WANG)], photo_of(0)  # The later visit's report shows the earlier.
    rules = [rule.rule for rule in app.url_map.iter_rules() if "GET" in rule.methods and rule.endpoint != "static"]
    query = f"?id=P001&q=P001&date={EARLIER}&left={keys[0]}&photo={photo}&amend=1&token=x"
    paths = {rule.replace("<key>", key).replace("<photo>", photo) + query for rule in rules for key in keys}

    def telling(user):
        answers = {path.partition("?")[0]: user.client.get(path) for path in paths if "mouth.jpg" not in path}
        signs = (
            rb"%PDF|JFIF|(Light|Severe) tooth marks</?(?!span> <kbd)|Chen&#39;s view|data-boxes|tooth marks\s+<small"
        )
        return {path for path, answer in answers.items() if path != "/blind" and re.search(signs, answer.data)}

    assert telling(li) == set()
    assert {"/", "/search", "/patient", page_of(WANG), f"/photos/{photo}/heat.jpg"} <= telling(amy)
    assert li.open("/agreement").status == 403
    printed = " ".join(pdf_pages(li.client.get(f"/reports.pdf?date={DAY}").data))
    assert OTHER_WANG.id in printed and WANG.id not in printed

    page = li.open("/blind")
    assert f"{photo}/mouth.jpg" in page.html and WANG.name not in page.html and "checked" not in page.html
    assert "no photos left" in li.post(f"/blind/{photo}", conclusion="none").text
    assert telling(li) == telling(amy)


def test_a_reading_changes_no_report_and_its_disagreement_is_linked(drawn, li, root, clinic):
    before = browsing.report(clinic, key_of(WANG, EARLIER), "pdf", "test")
    li.post(f"/blind/{photo_of(0)}", conclusion="none")
    assert li.post(f"/blind/{photo_of(0)}", conclusion="severe").status >= 400
    assert browsing.report(clinic, key_of(WANG, EARLIER), "pdf", "test") == before
    assert "1 / 1" in root.open("/samples").text
    link = f"{page_of(WANG, EARLIER)}?photo={photo_of(0)}"
    assert link in root.open("/agreement").links
    assert link not in root.open(f"/agreement?first={DAY}").links


def test_a_reader_keeps_the_name_that_hides_the_results(drawn, root):
    page = root.post("/admin/account?login=li", name="李大夫", role="physician", enabled="on")
    assert "photos left to read" in page.text


def test_a_sample_needs_readers(root, clinic):
    assert root.post("/samples", reader="amy", size=3, seed=1).status == 400
    assert blind.samples(clinic) == []

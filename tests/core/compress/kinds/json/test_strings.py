import json

from tests.core.compress.support import (
    bash,
    chatter,
    records,
    refilled,
    view,
)

API = bash("gh api items")


def test_a_blob_is_cut_inside_its_string():
    shown = json.loads(view(json.dumps({"name": "logo", "data": "iVBORw0KGgo" * 900}), API))
    assert shown["name"] == "logo" and "characters of line 1" in shown["data"]


def test_a_log_in_a_string_loses_its_noise_and_says_where():
    log = records(300, errors=(97,))
    shown = json.loads(view(json.dumps({"job": "test", "log": log}), API))["log"]
    assert "ERROR worker-1 handled request 97" in shown and len(shown) < 1_500
    assert "\n".join(refilled(shown.replace(" of this string in line 1", ""), log)) == log


def test_a_report_that_quotes_a_log_is_not_ranked():
    body = "\n".join([*chatter(200), "It only fails on Mondays.", *chatter(200, 1), "1 failed"])
    assert json.loads(view(json.dumps({"body": body}), API)) == {"body": body}


def test_a_long_query_goes_from_a_link_in_a_text_but_not_from_an_address():
    address = "https://example.org/open?text=" + "a%20long%20prompt" * 90
    shown = json.loads(view(json.dumps({"url": address, "body": f"Done.\n[Open it]({address}) now."}), API))
    gap = "[view omits a URL query in line 1; original intact]"
    assert shown == {"url": address, "body": f"Done.\n[Open it](https://example.org/open?{gap}) now."}


def test_an_image_goes_from_a_text():
    sources = "".join(f'<source media="{n}" srcset="https://example.org/badges/{n}.svg">' for n in range(12))
    shown = json.loads(view(json.dumps({"body": f"Looks good.\n<picture>{sources}</picture>\nThanks."}), API))
    assert shown == {"body": "Looks good.\n[view omits an image in line 1; original intact]\nThanks."}

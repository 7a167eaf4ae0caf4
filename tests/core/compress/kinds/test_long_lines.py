import json
import re

import pytest

from tests.core.compress.support import bash, view


def test_a_huge_line_says_how_much_is_missing():
    line = "QUJD" * 2_000
    start, missing, end = re.fullmatch(
        r"(\w+)\[view omits (\d+) characters of line 1; .*\](\w+)", view(line, bash("./a"))
    ).groups()
    assert line.startswith(start) and line.endswith(end) and len(start + end) + int(missing) == len(line)


@pytest.mark.parametrize(
    "paragraph", ["Refunds are paid back to the customer. " * 90, "返金はお客様に支払われます。" * 300]
)
def test_a_long_paragraph_is_not_cut(paragraph):
    assert view(paragraph, bash("gh issue view 1")) == paragraph


def test_a_long_list_of_arguments_is_not_cut():
    hit = '56:  "test": "pytest ' + " ".join(f"test/test-the-scoring-contract-{n}.py" for n in range(60))
    assert view(hit, bash("grep -n pytest package.json")) == hit


def test_prose_with_markup_and_escaped_line_breaks_is_not_cut():
    remark = r"<details>\n\n**Refunds**\n\nA refund is paid twice if the `order_id` is sent again after a timeout.\n\n"
    row = "4101\tdocs/refunds.md\t" + remark * 30
    assert view(row, bash("gh api repos/shop/cart/pulls/7/comments --jq '.[] | @tsv'")) == row


def test_minified_code_with_a_few_messages_is_cut():
    code = ("function a(b){return b.c[0]=d(b,1)};" * 12 + 'throw new Error("the cart has no items in it");') * 12
    assert "view omits" in view(code, bash("curl localhost/app.js"))


def test_a_hit_in_a_record_that_holds_prose_is_cut():
    hit = "chat.jsonl:7:" + '{"role":"user","text":"Why is the refund paid twice when it is sent again?"},' * 40
    assert "view omits" in view(hit, bash("grep -rn refund ."))


RECORDS = [{"name": f"service-{n}", "hook": "function(){var a=1;return a}"} for n in range(300)]


@pytest.mark.parametrize(
    "line",
    [
        f"payload: {json.dumps(json.dumps(RECORDS))}",
        json.dumps(json.dumps(RECORDS))[1:-1],
        repr(RECORDS),
        "".join(f"<item><id>{n}</id></item>" for n in range(900)),
        ",".join(map(str, range(4_000))),
        ":".join(f"/opt/lib/library-{n}.jar" for n in range(400)),
    ],
)
def test_a_long_line_of_data_is_the_answer(line):
    assert view(line, bash("./invoke")) == line


def test_a_blob_goes_and_the_rest_of_its_line_stays():
    ids = ",".join(map(str, range(500)))
    shown = view(f"{ids} token={'QUJD' * 2_000} {ids}", bash("./invoke"))
    assert shown.count(ids) == 2 and len(shown) < 2 * len(ids) + 200


def test_a_line_of_data_beyond_any_client_s_limit_keeps_much_of_both_ends():
    line = ",".join(map(str, range(40_000)))
    shown = view(line, bash("./invoke"))
    assert shown.startswith(line[:20_000]) and shown.endswith(line[-9_000:]) and len(shown) < 40_000

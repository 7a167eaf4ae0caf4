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

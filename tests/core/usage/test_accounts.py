"""The rules of the accounts, each against a sum done by hand."""

import pytest
from msgspec.structs import replace

from headroom_core.usage.accounts import Expense, Lever
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import THINKING, Action, Drift, Line, Manifest, Share, TrimVerdict
from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_core.wire.reply import Usage

# A dollar a token, so that sums can be done in the head.
LONG = Price(input=2e6, read=0.2e6, output=5e6, write=1.25)
PRICE = Price(input=1e6, read=0.1e6, output=5e6, write=1.25, write_long=2, above=200_000, long_context=LONG)
PRICES = dict.fromkeys(("m", "other"), PRICE)
REWRITE = 1.15
"""What a write costs beyond a read."""
TRIM = {"trim": TrimVerdict(0, 0, 1, 1.25, 0.1, 0, 1)}
TRIMMED = {"carried": [Share("Bash", "deep", 20_000)]}


def request(at, after, usage=None, model="m", wire="anthropic", **fields):
    """A request at a time in seconds, which continues the prompt of so many tokens."""
    fields = {"conversation": "c", "status": 200, "lifetime": 300, "usage": [usage] if usage else []} | fields
    return Manifest(1e9 + at, "claude-code", "subscription", wire, model, previous_input=after, **fields)


def reported(*requests, **fields):
    """The report on these, after a first prompt of 10,000 tokens and a second of 50,000."""
    report = Report(PRICES)
    first = request(-1, 0, Usage(written=10_000), first=True, enrolled=True, **fields)
    second = request(0, 10_000, Usage(read=10_000, written=40_000, output=50), **fields)
    for each in (first, second, *requests):
        report.add(each)
    return report


def saved(*requests, **fields):
    return pytest.approx(reported(*requests, **fields).total.net_dollars_saved, abs=1e-6)


def refresh(at, usage=None, **fields):
    return request(at, 50_000, usage, refresh=True, **fields)


def test_a_warm_request_pays_for_the_first_prompt_the_history_new_input_and_output():
    usage = Usage(uncached=10, read=50_000, written_long=500, output=100)
    expenses = reported(request(1, 50_000, usage, other_usage=[("", Usage(uncached=7))])).expenses()
    expected = {
        Expense.FIRST_PROMPT: 2_000,
        Expense.HISTORY: 4_000,
        Expense.NEW_INPUT: 62_500 + 1_010,
        Expense.OUTPUT: 750,
        Expense.SIDE_WORK: 7,
    }
    assert expenses == pytest.approx(dict.fromkeys(Expense, 0) | expected)


@pytest.mark.parametrize(
    ("signs", "expense"),
    [
        ({"cache": CacheState.EXPIRED}, Expense.EXPIRED),
        ({"cache": CacheState.NEW_MODEL}, Expense.NEW_MODEL),
        ({"cache": CacheState.NEW_OPENING}, Expense.NEW_OPENING),
        ({"drift": [Drift("tools", "client")]}, Expense.NEW_OPENING),
        ({"drift": [Drift("message 2", "client")]}, Expense.NEW_HISTORY),
        ({"drift": [Drift("history", "headroom")]}, Expense.OUR_MISS),
        ({"drift": [Drift("history", "headroom")], "miss_reason": "messages_changed"}, Expense.OUR_MISS),
        ({"miss_reason": "system_changed"}, Expense.NEW_OPENING),
        ({"miss_reason": "tools_changed"}, Expense.NEW_OPENING),
        ({"miss_reason": "messages_changed"}, Expense.NEW_HISTORY),
        ({"miss_reason": "model_changed"}, Expense.NEW_MODEL),
        ({"miss_reason": "unavailable"}, Expense.OTHER_MISS),
        ({"lines": [Line("Read", Action.WHOLE)] * 12}, Expense.LONG_TURN),
        ({"cache": CacheState.WARM}, Expense.OTHER_MISS),
    ],
)
def test_a_miss_is_put_down_to_its_cause_and_charged_to_us_only_if_it_is_ours(signs, expense):
    missing = request(1, 50_000, Usage(read=4_000, written=47_000), **signs)
    report = reported(missing)
    assert report.expenses()[expense] == pytest.approx(46_000 * 1.25)
    assert report.expenses()[Expense.NEW_INPUT] == pytest.approx(51_000 * 1.25)
    assert saved(missing) == (-46_000 * REWRITE if expense is Expense.OUR_MISS else 0)


def test_a_trim_of_a_cold_cache_saves_its_write_and_then_its_reads():
    trim = request(1000, 50_000, Usage(written=31_000), cache=CacheState.EXPIRED, **TRIM, **TRIMMED)
    later = request(1010, 31_000, Usage(read=31_000, written=100), **TRIMMED)
    assert saved(trim, later) == 20_000 * 1.25 + 20_000 * 0.1


def test_a_miss_that_only_follows_from_our_trim_is_charged_to_us():
    detour = request(10, 50_000, Usage(written=31_000), "other", cache=CacheState.NEW_MODEL, **TRIM, **TRIMMED)
    back = request(20, 31_000, Usage(written=32_000), cache=CacheState.NEW_MODEL, **TRIMMED)
    direct = 51_000 * 1.25 + (50_000 * 0.1 + 2_000 * 1.25)
    assert saved(detour, back) == direct - 63_000 * 1.25
    assert reported(detour, back).expenses()[Expense.OUR_MISS] == pytest.approx(31_000 * 1.25)


@pytest.mark.parametrize(("wire", "lost"), [("responses", 50_000), ("anthropic", 0)])
def test_so_is_that_of_a_sibling_which_would_have_found_the_history_that_we_trimmed(wire, lost):
    cold = {"cache": CacheState.EXPIRED, "wire": wire}
    trim = request(9000, 50_000, Usage(written=31_000), **cold, **TRIM, **TRIMMED)
    sibling = request(9010, 50_000, Usage(written=52_000), **cold)
    assert saved(trim, sibling, wire=wire) == 20_000 * 1.25 - lost * REWRITE


def test_a_miss_of_the_providers_own_after_a_trim_is_not_ours():
    trim = request(1000, 50_000, Usage(written=31_000), cache=CacheState.EXPIRED, **TRIM, **TRIMMED)
    missing = request(1010, 31_000, Usage(written=32_000), cache=CacheState.WARM, **TRIMMED)
    assert saved(trim, missing) == 2 * 20_000 * 1.25


def test_thinking_is_in_the_providers_tokens_already():
    line = Line("Bash", Action.SHORTENED, "", ["log"], before=1_000, after=1_000)
    shows_scale = request(1, 50_000, Usage(read=50_000, written=1_580), lines=[line])
    carried = [Share("Bash", "log", 1_000), Share(THINKING, "deep", 1_000)]
    report = reported(shows_scale, request(2, 51_580, Usage(read=51_580), carried=carried))
    assert {tool: row.net_tokens_saved for tool, row in report.rows("tool")} == {"Bash": 1_500, THINKING: 1_000}


@pytest.mark.parametrize(
    ("outcome", "cost"),
    [
        ({"usage": Usage(read=50_000)}, 5_000),
        ({"usage": Usage(read=50_000, output=2_000)}, 15_000),
        ({"usage": Usage(written=50_000)}, 62_500),
        ({"status": 0}, 5_000),
        ({"status": 504}, 5_000),
        ({"status": 200}, 5_000),
        ({"status": 429}, 0),
    ],
    ids=["hit", "output", "miss", "timed out", "gateway timed out", "no usage", "refused"],
)
def test_a_refresh_is_charged_whatever_came_of_it(outcome, cost):
    report = reported(refresh(280, **outcome))
    assert report.total.net_dollars_saved == pytest.approx(-cost)
    assert report.expenses()[Expense.REFRESHES] == pytest.approx(cost)
    assert report.total.requests == 2


def test_a_refresh_is_credited_once():
    def bridged(at, after, read, **fields):
        return request(at, after, Usage(read=read, written=100), cache=CacheState.REFRESHED, **fields)

    chore = bridged(400, 50_000, 50_000, side=True)
    turn = bridged(401, 50_000, 50_050)
    report = reported(refresh(280, Usage(read=50_000)), chore, turn, bridged(402, 50_150, 50_150))
    assert report.levers()[Lever.REFRESHES] == pytest.approx(50_000 * REWRITE)


@pytest.mark.parametrize("refreshes", [[refresh(280, Usage(read=50_000))], []], ids=["in time", "not refreshed"])
def test_a_hit_that_needed_no_refresh_earns_nothing(refreshes):
    at = 290 if refreshes else 400
    report = reported(*refreshes, request(at, 50_000, Usage(read=50_000, written=10)))
    assert report.levers()[Lever.REFRESHES] == 0


def test_a_refresh_gets_no_credit_for_the_opening_that_stays_cached_anyway():
    cold = request(1000, 50_000, Usage(read=4_000, written=46_000), cache=CacheState.EXPIRED)
    bridged = request(1400, 50_000, Usage(read=50_000, written=100))
    report = reported(cold, refresh(1280, Usage(read=50_000)), bridged)
    assert report.levers()[Lever.REFRESHES] == pytest.approx(46_000 * REWRITE)


def test_the_output_of_a_retrieval_is_paid_for_and_so_is_rereading_it():
    answer = Line("headroom_retrieve", Action.ANSWERED, "", ["retrieval"], before=0, after=900)
    asks = request(1, 50_000, Usage(read=50_000, output=100), only_our_calls=True, position="a")
    answered = request(2, 50_000, Usage(read=50_000, written=1_000), extra_turn=True, lines=[answer], parent="a")
    later = request(3, 51_000, Usage(read=51_000, written=5), carried=[answer.share])
    assert saved(asks) == -500
    assert saved(asks, answered, later) == -500 - (5_000 + 1_250) - 100


def test_so_is_that_of_a_hidden_round_and_of_a_call_beside_the_clients_own():
    rounds = [Usage(read=50_000, output=100), Usage(read=50_000, written=1_000, output=7)]
    assert saved(replace(request(1, 50_000), usage=rounds)) == -500 - (5_000 + 1_250)
    answer = Line("headroom_retrieve", Action.ANSWERED, "", ["retrieval"], before=0, after=100)
    assert saved(request(1, 50_000, Usage(read=50_000, written=200), lines=[answer])) == -125 - 40 * 5


def test_staying_under_a_long_context_tier_is_a_saving():
    large = request(1, 190_000, Usage(read=190_000, written=1_000), carried=[Share("Bash", "log", 20_000)])
    assert saved(large) == (210_000 * 0.2 + 2_500) - (19_000 + 1_250)


def test_a_tools_results_cost_their_write_and_their_reads_until_a_compaction():
    def with_result(at, after, tool, tokens):
        usage = Usage(read=after, written=tokens + 50, output=50)
        return request(at, after, usage, lines=[Line(tool, Action.WHOLE)])

    read = with_result(1, 50_000, "Read", 1_000)
    bash = with_result(2, 51_050, "Bash", 10_000)
    later = request(3, 61_100, Usage(read=61_100, written=10))
    compacted = request(4, 61_110, Usage(read=10_000, written=500))
    costs = reported(read, bash, later, compacted).tool_costs()
    assert list(costs.items()) == [("Bash", pytest.approx(13_500)), ("Read", pytest.approx(1_450))]


def test_a_twin_of_a_trimmed_request_that_goes_out_whole_is_our_miss():
    same = {"cache": CacheState.EXPIRED, "position": "b"}
    trim = request(9000, 50_000, Usage(written=31_000), **same, **TRIM, **TRIMMED)
    whole = request(9010, 50_000, Usage(written=51_000), **same)
    follows_trim = request(9020, 31_000, Usage(read=31_000, written=10), parent="b", **TRIMMED)
    assert saved(trim, whole, follows_trim) == 20_000 * 1.25 - 51_000 * REWRITE + 20_000 * 0.1


@pytest.mark.parametrize(("at", "cause"), [(9020, Expense.OTHER_MISS), (9305, Expense.OUR_MISS)])
def test_a_trimmed_branch_misses_by_our_doing_once_only_its_whole_twin_is_cached(at, cause):
    same = {"cache": CacheState.EXPIRED, "position": "b"}
    trim = request(9000, 50_000, Usage(written=31_000), **same, **TRIM, **TRIMMED)
    whole = request(9010, 50_000, Usage(written=51_000), **same)
    missing = request(at, 31_000, Usage(written=31_010), parent="b", **TRIMMED)
    more = reported(trim, whole, missing).expenses()[cause] - reported(trim, whole).expenses()[cause]
    assert more == pytest.approx(31_000 * 1.25)


def test_a_siblings_miss_renews_a_trimmed_branch_only_as_it_would_have_been_without_us():
    whole = request(1, 50_000, Usage(read=50_000, written=1_000), position="b")
    trim = request(9000, 50_000, Usage(written=31_000), cache=CacheState.EXPIRED, position="b", **TRIM, **TRIMMED)
    sibling = request(9200, 51_000, Usage(written=52_000), parent="b", position="c")
    missing = request(9400, 31_000, Usage(written=31_010), parent="b", **TRIMMED)
    before = reported(whole, trim, sibling).expenses()[Expense.OUR_MISS]
    after = reported(whole, trim, sibling, missing).expenses()[Expense.OUR_MISS]
    assert after - before == pytest.approx(31_000 * 1.25)


def test_a_request_that_only_the_turn_of_its_retrieval_would_have_kept_cached_is_our_miss():
    asks = request(1, 50_000, Usage(read=50_000, written=1_000), only_our_calls=True, position="a")
    answered = request(2, 51_000, Usage(read=51_000, written=100), extra_turn=True, parent="a", position="b")
    later = request(200, 51_100, Usage(read=51_100, written=5), parent="b", position="c")
    rewound = request(400, 50_000, Usage(written=51_000), position="a")
    assert reported(asks, answered, later, rewound).levers()[Lever.REWRITES] == pytest.approx(-51_000 * REWRITE)


def test_a_refresh_earns_a_second_fork_what_the_first_fork_kept_alive():
    first = request(500, 50_000, Usage(read=50_000, written=100), position="a")
    second = request(700, 50_000, Usage(read=50_000, written=200), position="b")
    kept = reported(refresh(280, Usage(read=50_000)), first, second).levers()[Lever.REFRESHES]
    assert kept == pytest.approx(2 * 50_000 * REWRITE)


@pytest.mark.parametrize(("head", "lost"), [("old", 50_000), ("new", 0)])
def test_a_sibling_with_another_system_prompt_would_have_missed_without_us_too(head, lost):
    cold = {"cache": CacheState.EXPIRED, "wire": "responses"}
    trim = request(9000, 50_000, Usage(written=31_000), head="old", **cold, **TRIM, **TRIMMED)
    sibling = request(9010, 50_000, Usage(written=52_000), head=head, **cold)
    assert saved(trim, sibling, head="old") == 20_000 * 1.25 - lost * REWRITE


@pytest.mark.parametrize(("first_pause", "lost"), [(10, 0), (3000, 51_000)])
def test_openais_cache_is_taken_to_outlast_its_promise_only_once_it_has(first_pause, lost):
    openai = {"wire": "responses", "lifetime": 3600}
    back = request(first_pause, 50_000, Usage(read=50_000, written=1_000), **openai)
    soon = request(first_pause + 1, 51_000, Usage(read=51_000), **openai)
    changed = request(first_pause + 2500, 51_000, Usage(written=51_000), drift=[Drift("tools", "headroom")], **openai)
    assert saved(back, soon, changed, **openai) == -lost * REWRITE


def test_a_refresh_gets_no_credit_for_the_opening_that_a_subagent_keeps_cached():
    subagent = request(290, 0, Usage(read=6_000, written=500), conversation="d", first=True, enrolled=True)
    bridged = request(400, 50_000, Usage(read=50_000, written=100))
    report = reported(refresh(280, Usage(read=50_000)), subagent, bridged)
    assert report.levers()[Lever.REFRESHES] == pytest.approx(44_000 * REWRITE)


def test_a_direct_run_would_not_have_cached_our_hidden_rounds():
    rounds = replace(request(1, 50_000), usage=[Usage(read=50_000, written=100), Usage(read=50_100, written=5_000)])
    retrieved = [Share("headroom_retrieve", "retrieval", -5_000)]
    changed = request(2, 55_100, Usage(written=70_000), carried=retrieved, drift=[Drift("tools", "headroom")])
    assert reported(rounds, changed).levers()[Lever.REWRITES] == pytest.approx(-55_100 * REWRITE)
    assert saved(rounds, changed) == -(5_010 + 6_250) + 50_100 * 0.1 - 55_100 * 1.25


def test_a_result_that_a_chore_has_cached_is_spared_only_a_read():
    line = Line("Bash", Action.SHORTENED, "", ["log"], before=3_000, after=300)
    chore = request(1, 50_000, Usage(read=50_000, written=400), lines=[line], side=True)
    turn = request(2, 50_000, Usage(read=50_350, written=5), lines=[line])
    assert saved(chore, turn) == 2_700 * (1.25 + 0.1)


def test_a_partial_hit_reads_what_was_spared_within_it_even_if_later_retrievals_cancel_that():
    shortened = Share("Bash", "log", 3_000)
    both = [shortened, Share("headroom_retrieve", "retrieval", -3_000)]
    early = request(1, 50_000, Usage(read=50_000, written=1_000), carried=[shortened])
    late = request(2, 51_000, Usage(read=51_000, written=9_000), carried=both)
    partial = request(3, 60_000, Usage(read=51_000, written=9_010), carried=both)
    assert saved(early, late, partial) == 300 - 3_000 * REWRITE


def test_a_conversation_in_use_is_remembered_among_thousands():
    others = [request(n / 10, 0, Usage(uncached=5), conversation=f"{n}", head=f"{n}") for n in range(2_000)]
    for n in range(0, 2_000, 100):
        others[n] = request(n / 10, 50_000, Usage(read=50_000))
    bridged = request(600, 50_000, Usage(read=50_000, written=100))
    report = reported(*others, refresh(480, Usage(read=50_000)), bridged)
    assert report.expenses()[Expense.FIRST_PROMPT] == pytest.approx(22 * 1_000)
    assert report.levers()[Lever.REFRESHES] == pytest.approx(50_000 * REWRITE)


def test_a_miss_after_the_client_has_rewritten_its_history_is_not_ours():
    new = {"wire": "responses", "head": "new"}
    trim = request(9000, 50_000, Usage(written=31_000), cache=CacheState.EXPIRED, wire="responses", **TRIM, **TRIMMED)
    drift = [Drift("system", "client"), Drift("history", "client")]
    cleared = request(9010, 31_000, Usage(written=20_000), drift=drift, **new, **TRIMMED)
    sibling = request(11_000, 50_000, Usage(written=51_000), **new)
    later = request(11_010, 20_000, Usage(written=20_100), **new, **TRIMMED)
    assert reported(trim, cleared, sibling, later, wire="responses", head="old").levers()[Lever.REWRITES] == 0


def test_what_was_spared_lies_evenly_in_a_history_that_the_client_has_rewritten():
    cleared = request(1, 50_000, Usage(read=8_000, written=22_000), drift=[Drift("history", "client")])
    partial = request(2, 30_000, Usage(read=20_000, written=10_000), drift=[Drift("history", "client")], **TRIMMED)
    assert saved(cleared, partial) == 10_000 * 0.1 + 10_000 * 1.25


def test_a_partial_hit_on_a_trimmed_history_is_not_measured_by_the_prompts_before_the_trim():
    trim = request(9000, 50_000, Usage(written=30_000), cache=CacheState.EXPIRED, **TRIM, **TRIMMED)
    later = request(9001, 30_000, Usage(read=30_000, written=30_000), **TRIMMED)
    partial = request(9002, 60_000, Usage(read=25_000, written=35_000), **TRIMMED)
    early = request(1, 10_000, Usage(read=10_000, written=14_000))
    longer = request(2, 24_000, Usage(read=24_000, written=26_000))
    before = reported(early, longer, trim, later).total.net_dollars_saved
    assert saved(early, longer, trim, later, partial) == before + 15_000 * 0.1 + 5_000 * 1.25


def test_the_new_results_of_a_twin_would_have_been_read_too():
    same = {"position": "b", "lines": [Line("Bash", Action.SHORTENED, "", ["log"], before=3_000, after=300)]}
    trim = request(9000, 50_000, Usage(written=31_000), cache=CacheState.EXPIRED, **same, **TRIM, **TRIMMED)
    whole = request(9010, 50_000, Usage(written=51_000), **same)
    assert saved(trim, whole) == 22_700 * 1.25 + 53_700 * 0.1 - 51_000 * 1.25


def test_a_refresh_is_credited_for_a_repeated_request_also_after_a_chore_that_missed():
    first = request(1, 50_000, Usage(read=50_000, written=100), position="a")
    kept = request(280, 50_100, Usage(read=50_100), refresh=True, position="a")
    chore = request(400, 50_000, Usage(written=50_200), side=True)
    again = request(410, 50_000, Usage(read=50_100), position="a")
    assert reported(first, kept, chore, again).levers()[Lever.REFRESHES] > 0

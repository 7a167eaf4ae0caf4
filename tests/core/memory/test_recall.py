import pytest

from headroom_core.compress import tokens
from headroom_core.conversation import keys
from headroom_core.memory import notes
from tests.support.agent import Agent
from tests.support.dialects import CHAT, DIALECTS
from tests.support.provider import Turn

DEPLOY = "Deploys go through the staging branch."


def save(store, text, project="shop"):
    store.write(put=notes.stored(project, notes.new_note(text)))


def saved(store, project="shop"):
    return [note.text for note in notes.decode(store.scan(keys.notes_of(project)))]


def typed(provider):
    return [part.text for part in provider.last.parts if part.kind == "user"]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_tail_notes_are_recalled_once_and_an_edit_rewrites_no_history(link, provider, store, dialect):
    link.restart(memory="tail", project="shop")
    save(store, DEPLOY)
    save(store, "Invoices are rounded half up.")
    save(store, "Deploy on Fridays.", project="other")
    agent = Agent(link, dialect, prompt="How do I deploy?")
    agent.step()
    first = provider.last
    assert typed(provider)[0].startswith("How do I deploy?\n\n<recalled-notes>")
    assert DEPLOY in typed(provider)[0] and "Invoices" not in typed(provider)[0] and "Fridays" not in typed(provider)[0]

    agent.say("And deploy again?")
    agent.step()
    assert typed(provider)[1] == "And deploy again?"

    store.clear(keys.notes_of("shop"))
    save(store, "Deploys now go through main.")
    link.restart(memory="tail", project="shop")
    agent.say("Deploy once more.")
    agent.step()
    assert provider.last.extends(first)
    assert "through main" in typed(provider)[2]


def test_tail_notes_stay_within_their_budget(link, provider, store):
    link.restart(memory="tail", project="shop", memory_tokens=80)
    for number in range(5):
        save(store, f"Deploy rule {number}: " + "wait a while " * 8)
    Agent(link, prompt="deploy").step()
    assert 40 < tokens.count(typed(provider)[0].removeprefix("deploy")) <= 81


@pytest.mark.parametrize("cli", [True, False], ids=["in place", "hidden round"])
def test_a_save_happens_once_however_often_the_history_is_resent(link, provider, store, cli):
    link.restart(memory="tool", project="shop")
    agent = Agent(link, cli=cli)
    agent.step(Turn(calls=[("memory_save", {"text": DEPLOY})]), Turn(calls=[("memory_search", {"query": "deploying"})]))
    if cli:
        agent.step()
        agent.step()
    assert saved(store) == [DEPLOY] and DEPLOY in provider.last.results[-1]
    store.clear(keys.notes_of("shop"))
    link.restart(memory="tool", project="shop")
    agent.say("Go on.")
    agent.step()
    assert saved(store) == []


def test_the_project_is_the_checkout_that_the_client_names(link, provider, store, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    save(store, DEPLOY, str(tmp_path / "shop"))
    link.restart(memory="tail")
    for folder, found in (("shop/src", True), ("blog", False)):
        agent = Agent(link, prompt="deploy")
        agent.system = f"Environment:\n - Primary working directory: {tmp_path / folder}\n"
        agent.step()
        assert (DEPLOY in typed(provider)[0]) == found


@pytest.mark.parametrize("settings", [{"project": "shop"}, {"memory": "tool"}, {"memory": "tail"}])
def test_nothing_is_added_when_memory_is_off_or_the_project_unknown(link, provider, store, settings):
    save(store, DEPLOY)
    link.restart(**settings)
    Agent(link, CHAT, prompt="deploy").step()
    assert typed(provider) == ["deploy"] and "memory_save" not in provider.last.tools


def test_a_query_is_words_and_never_syntax():
    found = [notes.new_note(text) for text in ("Use NEAR misses.", "Quote the column.")]
    assert [note.text for note in notes.rank(found, '"quote" OR text:* AND (')] == ["Quote the column."]


def test_a_word_is_found_in_a_language_without_spaces():
    found = [notes.new_note(text) for text in ("部署需要先经过测试环境", "价格以分为单位")]
    assert notes.rank(found, "部署") == notes.rank(found, "怎么部署？") == found[:1]

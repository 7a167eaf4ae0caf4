"""Edits to a user's settings files keep all else, and can be taken back."""

import codecs
import json
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.documents import JsonDocument
from headroom_mitm.options import BadOption

WANTED = {
    "settings.json": {("env", "PROXY"): "ours", ("env", "CA"): "ca", ("line",): {"type": "command"}},
    "config.toml": {("policy", "exclude"): ["PROXY", "CA"], ("policy", "set", "CA"): "company"},
    ".env": {("# Ours.",): True, ("PROXY=ours",): True},
}
# Each has the word "dark", which the user then changes.
SAMPLES = [
    ("settings.json", '{\n    "theme": "dark"\n}\n'),
    ("settings.json", '{"theme":"dark","env":{"A":"}{\\"//"}}'),
    ("settings.json", '{\n\t"env": {\n\t\t"PROXY": "company" // mine\n\t},\n\t/* a "b" */ "theme": "dark",\n}'),
    ("settings.json", '// Mine.\n{ // Größe.\n  "theme": "dark"\n}\n'),
    ("config.toml", 'theme = "dark" # mine\n\n[projects."/a b"]\ntrusted = true\n'),
    ("config.toml", 'theme = "dark"\n[policy]\nexclude = [\n  "AWS_*", # keys\n  "CA",\n]\n[policy.set]\nA = "1"\n'),
    ("config.toml", 'policy.exclude = ["AWS_*"]\ntheme = "dark"\n'),
    ("config.toml", 'policy = { inherit = "all" }\ntheme = "dark"\n'),
    ("config.toml", 'theme = "dark"\n'),
    (".env", "# Mine.\nexport PROXY='company'\nTHEME=dark\n"),
]
SAVED_AS = {
    "clean": str.encode,
    "on Windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
}


def install(path):
    edits.INSTALLED.apply([edits.INSTALLED.draft(path, WANTED[path.name])])


def uninstall():
    for edit in edits.INSTALLED.made():
        edits.INSTALLED.take_back(edit)


@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("name", "text"), SAMPLES)
@pytest.mark.parametrize("theme", [b"dark", b"light"], ids=["untouched", "edited since"])
def test_an_edit_is_made_once_and_taken_back_byte_for_byte(home, name, text, encode, theme):
    path = home / name
    path.write_bytes(encode(text))
    install(path)
    installed = path.read_bytes()
    install(path)
    assert path.read_bytes() == installed
    document = edits.read(path, installed)
    for keys, value in WANTED[name].items():
        assert set(value) <= set(document.get(keys)) if isinstance(value, list) else document.get(keys) == value
    assert name == ".env" or document.get(("theme",)) == "dark"
    assert installed.count(b"\r\n") in (0, installed.count(b"\n"))

    path.write_bytes(installed.replace(b"dark", theme))
    assert edits.is_intact(*edits.INSTALLED.made())
    uninstall()
    assert path.read_bytes() == encode(text).replace(b"dark", theme)


@pytest.mark.parametrize(("name", "text"), [("config.toml", "[a]\nb = 1"), ("config.toml", "b = 1"), (".env", "B=1")])
def test_a_last_line_without_a_line_break_stays_whole(home, name, text):
    (home / name).write_text(text)
    install(home / name)
    assert (home / name).read_text().startswith(f"{text}\n")
    uninstall()
    assert (home / name).read_text() == text


def test_what_the_user_has_added_or_changed_since_stays(home):
    for name in WANTED:
        install(home / "new" / name)
    settings = json.loads((home / "new/settings.json").read_text())
    settings["env"] |= {"PROXY": "theirs", "MORE": "1"}
    (home / "new/settings.json").write_text(json.dumps(settings, sort_keys=True))
    config = home / "new/config.toml"
    config.write_text(config.read_text().replace('"PROXY"', '"AWS_*", "PROXY"') + "[notice]\nseen = true\n")
    (home / "new/.env").write_text((home / "new/.env").read_text() + "\n")
    assert [edits.is_intact(edit) for edit in edits.INSTALLED.made()] == [False, True, True]
    uninstall()
    assert json.loads((home / "new/settings.json").read_text()) == {"env": {"PROXY": "theirs", "MORE": "1"}}
    assert config.read_text().split() == ["[policy]", "exclude", "=", '["AWS_*"]', "[notice]", "seen", "=", "true"]
    assert not (home / "new/.env").exists()


def test_the_members_added_to_a_file_of_one_line_are_indented_alike(home):
    (home / "settings.json").write_text('{"env": {"A": "1"}}')
    install(home / "settings.json")
    assert '\n    "CA": "ca",\n    "PROXY": "ours",' in (home / "settings.json").read_text()


def test_files_and_folders_that_we_made_go_again(home):
    install(home / "a/b/settings.json")
    install(home / "a/b/settings.json")
    uninstall()
    assert not (home / "a").exists()


def test_a_link_stays_a_link_and_the_mode_comes_back(home):
    (home / "dotfiles.json").write_text("{}")
    (home / "dotfiles.json").chmod(0o664)
    path = home / "settings.json"
    path.symlink_to("dotfiles.json")
    install(path)
    assert path.is_symlink() and "ours" in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600
    uninstall()
    assert path.is_symlink() and path.read_text() == "{}" and stat.S_IMODE(path.stat().st_mode) == 0o664


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("settings.json", b'{"a": 1'),
        ("settings.json", b"[]"),
        ("settings.json", b'{"env": "x"}'),
        ("settings.json", "{}".encode("utf-16")),
        ("config.toml", b"a = "),
        ("config.toml", b"a = 1\na = 2"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named(home, name, content):
    (home / name).write_bytes(content)
    with pytest.raises(BadOption, match=name):
        install(home / name)
    assert (home / name).read_bytes() == content


KEYS = st.text(max_size=3)
VALUES = st.recursive(
    st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5
)


@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=4), VALUES, st.sampled_from([None, 2, "\t"]))
def test_any_json_member_can_be_set_and_deleted(table, value, indent):
    text = json.dumps(table, indent=indent)
    for key in table:
        document = JsonDocument(text)
        document.set((key,), value)
        assert json.loads(document.text) == table | {key: value}
        document.delete((key,))
        assert json.loads(document.text) == {other: table[other] for other in table if other != key}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize(("name", "text"), [sample for sample in SAMPLES if sample[0] != ".env"])
def test_two_receipts_are_taken_back_in_either_order(home, name, text, order):
    path = home / name
    path.write_text(text)
    path.chmod(0o644)
    receipts = [edits.INSTALLED, edits.Receipt("other")]
    install(path)
    receipts[1].apply([receipts[1].draft(path, {("permissions", "deny"): ["Tool"], ("limit",): 3})])
    for position in order:
        assert stat.S_IMODE(path.stat().st_mode) == (0o600 if edits.INSTALLED.made() else 0o644)
        receipts[position].take_back(*receipts[position].made())
    assert path.read_text() == text and stat.S_IMODE(path.stat().st_mode) == 0o644


def test_a_file_that_is_edited_through_two_links_is_one_file(home):
    (home / "settings.json").write_text("{}")
    (home / "work").mkdir()
    (home / "work/settings.json").symlink_to(home / "settings.json")
    install(home / "settings.json")
    install(home / "work/settings.json")
    uninstall()
    assert (home / "settings.json").read_text() == "{}"


LISTS = [
    "[]",
    '["a"]',
    '["a", /* mine */ "b"]',
    '[\n    "a", // mine\n    "b" // mine\n  ]',
    '[ // mine\n    "b",\n    // mine\n    ["a"],\n  ]',
    "[\n    // mine\n  ]",
]


@pytest.mark.parametrize("written", LISTS)
@given(items=st.lists(st.sampled_from(["a", "b", "c", ["a"]]), max_size=4))
def test_a_json_list_takes_any_items_and_keeps_its_comments(written, items):
    document = JsonDocument(f'{{\n  "deny": {written},\n  "theme": "dark"\n}}')
    document.set(("deny",), items)
    assert JsonDocument(document.text).get(()) == {"deny": items, "theme": "dark"}
    assert document.text.count("mine") == written.count("mine")


@pytest.mark.parametrize("written", [each for each in LISTS if not each.endswith(",\n  ]")])
def test_a_json_list_is_as_it_was_once_our_items_have_gone(written):
    text = f'{{\n  "deny": {written}\n}}'
    document = JsonDocument(text)
    theirs = document.get(("deny",))
    document.set(("deny",), [*theirs, "ours", "ours too"])
    document.set(("deny",), theirs)
    assert document.text == text

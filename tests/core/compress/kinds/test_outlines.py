import pytest

from tests.core.compress.support import bash, numbered, read, refilled, view

TEMPLATES = {
    "a.py": ("", 'def f{0}(x):\n    """Doc {0}."""\n{1}\n', ""),
    "a.go": ("package a\n", "// Doc {0}.\nfunc f{0}(x int) {{\n{1}\n}}\n", ""),
    "a.rs": ("", "/// Doc {0}.\nfn f{0}(x: u8) {{\n{1}\n}}\n", ""),
    "a.c": ("", "/* Doc {0}. */\nvoid f{0}(int x)\n{{\n{1}\n}}\n", ""),
    "A.java": ("class A {\n", "/** Doc {0}. */\nvoid f{0}(int x) {{\n{1}\n}}\n", "}"),
    "a.js": ("", "// Doc {0}.\nconst g{0} = function f{0}(x) {{\n{1}\n}};\n", ""),
    "a.tsx": ("", "// Doc {0}.\nexport function f{0}(x: number) {{\n{1}\n}}\n", ""),
}


def file(name):
    head, function, tail = TEMPLATES[name]
    bodies = ("\n".join(f"    carry_out_step_{n}_{step}(x, {step});" for step in range(12)) for n in range(12))
    return head + "".join(function.format(n, body) for n, body in enumerate(bodies)) + tail


@pytest.mark.parametrize("name", TEMPLATES)
def test_signatures_and_docs_stay_and_so_does_the_function_that_the_user_names(name):
    text = numbered(file(name).split("\n"))
    shown = view(text, read(name), profile="aggressive", request="Why is f7 slow?")
    assert all(f"Doc {n}." in shown and f"f{n}(" in shown for n in range(12))
    assert shown.count("carry_out") == shown.count("carry_out_step_7_") == 12
    assert "\n".join(refilled(shown, text)) == text


@pytest.mark.parametrize(
    ("call", "profile", "ending"),
    [
        (read("a.py"), "default", ""),
        (read("a.py", offset=1), "aggressive", ""),
        (bash("sed -n 1,999p a.py"), "aggressive", ""),
        (read("a.py"), "aggressive", "def cut_short("),
    ],
)
def test_only_a_whole_valid_file_is_outlined_and_only_on_request(call, profile, ending):
    assert view(file("a.py") + ending, call, profile=profile) == file("a.py") + ending

"""The rules about imports that docs/architecture.md states."""

import ast
from collections import Counter

from tests.support.processes import ROOT

ORDER = [
    "schedule",
    "engine",
    "exchange",
    "stages",
    "settings",
    "tools",
    "memory",
    "cache",
    "conversation",
    "read",
    "usage",
]
ORDER += ["usage", "compress", "wire", "store", "hashing", "faults", "memo"]


def imports_in(folder):
    for path in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.level:
                yield path.relative_to(ROOT / folder), node.module
            elif isinstance(node, ast.Import):
                yield from ((path.relative_to(ROOT / folder), alias.name) for alias in node.names)


def test_the_core_imports_neither_mitmproxy_nor_the_addon():
    assert not [found for found in imports_in("headroom_core") if found[1].startswith(("mitmproxy", "headroom_mitm"))]


def test_the_addon_does_not_reach_into_the_engines_stages():
    assert not [found for found in imports_in("addon") if found[1].startswith("headroom_core.stages")]


def test_the_cores_imports_run_one_way():
    upward = []
    for path, module in imports_in("headroom_core"):
        importer = path.parts[0].removesuffix(".py")
        is_the_exception = importer == "usage" and module.startswith("headroom_core.cache")
        if module.startswith("headroom_core.") and importer != "__init__" and not is_the_exception:
            upward += [(str(path), module)] * (ORDER.index(module.split(".")[1]) < ORDER.index(importer))
    assert not upward


def test_each_public_class_has_a_name_of_its_own():
    paths = [path for folder in ("addon", "headroom_core") for path in (ROOT / folder).rglob("*.py")]
    nodes = (node for path in paths for node in ast.parse(path.read_text("utf-8")).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []

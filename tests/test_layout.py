"""The rules about imports that docs/architecture.md states."""

import ast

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
            if isinstance(node, ast.ImportFrom):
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
        is_the_exception = importer == "usage" and module == "headroom_core.cache.model"
        if module.startswith("headroom_core.") and importer != "__init__" and not is_the_exception:
            upward += [(str(path), module)] * (ORDER.index(module.split(".")[1]) < ORDER.index(importer))
    assert not upward

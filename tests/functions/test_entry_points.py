import ast

from tests.support.tools import ROOT


def test_entry_points_do_not_reach_the_registry_through_the_platform():
    """import-linter forbids importing it, and cannot see an attribute."""
    files = [
        ROOT / "functions/app.py",
        *(ROOT / "functions/cli").rglob("*.py"),
        *(ROOT / "functions/web").rglob("*.py"),
    ]
    assert len(files) > 20
    reaching = [
        f"{file.relative_to(ROOT)}:{node.lineno}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "registry"
    ]
    assert reaching == []

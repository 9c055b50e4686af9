import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_public_classes_share_a_name():
    files = defaultdict(list)
    for file in [*ROOT.glob("zslbench/**/*.py"), *ROOT.glob("plugins/zslbench_plugins/**/*.py")]:
        module = ast.parse(file.read_bytes())
        for node in ast.walk(module):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                is_a_plugins_own = node.name == "Settings" and node not in module.body
                files[node.name] += [str(file.relative_to(ROOT))] * (not is_a_plugins_own)
    assert files["Method"] == [str(Path("zslbench/api/method.py"))]
    assert {name: places for name, places in files.items() if len(places) > 1} == {}

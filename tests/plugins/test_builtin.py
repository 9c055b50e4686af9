import pytest

from zslbench.registry import load_registry

REGISTRY = load_registry()


@pytest.mark.parametrize("name", [*REGISTRY.methods, *sorted(REGISTRY.priors.keys() - {"shares"})])
def test_every_built_in_keeps_the_plugin_rules(cli, name):
    result = cli("check", name)
    assert result.code == 0, result.out + result.err

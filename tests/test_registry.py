from importlib.metadata import EntryPoint
from textwrap import dedent
from types import SimpleNamespace

import pytest

from zslbench import InputError
from zslbench import registry as registry_module
from zslbench.registry import load_registry

GOOD = """
class Good(Prior):
    name = "good"
"""


@pytest.fixture
def write(tmp_path):
    def write(code, name="plugin.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("from zslbench import *\n" + dedent(code))
        return path

    return write


def test_builtins_load_cleanly():
    registry = load_registry()
    assert registry.failures == []
    assert registry.prior("gt").oracle
    assert registry.sources["prior", "gt"] == "zslbench"


def test_a_file_with_no_hook_offers_the_classes_it_defines(write):
    path = write("""
        from zslbench.api.study import Study
        from zslbench_plugins.priors.uniform import Uniform

        class Base(Method):
            def train_epoch(self, epoch, prior): ...
        class Mine(Base):
            name = "mine"
            def score(self, x, classes): ...
        class Flat(Uniform):
            name = "flat"
        class Compare(Study):
            name = "compare"
        """)
    registry = load_registry([path])
    assert registry.failures == []
    offered = {key for key, source in registry.sources.items() if source == str(path)}
    assert offered == {("method", "mine"), ("prior", "flat"), ("study", "compare")}


def test_a_hook_decides_what_is_offered(write):
    path = write("""
        class A(Prior): name = "a"
        class B(Prior): name = "b"
        @hookimpl
        def register_priors(register): register(B)
        @hookimpl(optionalhook=True)
        def register_later(register): ...
        """)
    assert load_registry([path]).priors.keys() & {"a", "b"} == {"b"}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import not_installed", "No module named 'not_installed' (bad.py, line 2)"),
        ("def f(:", "(bad.py, line 2)"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("x = 1", "defines no subclass"),
        ("class P(Prior): name = 'uniform'", "zslbench already has a prior of this name"),
        ("class P(Prior): pass", "give the class a `name`"),
        ("class P(Prior): name = 'a,b'", "give the class a `name`"),
        ("class P(Prior): name = 'none'", "'none' is reserved"),
        ("class M(Method): name = 'm'", "write its `score` and `train_epoch`"),
        ("class P(Prior): name = 'p'; Settings = dict", "subclass of zslbench.Settings"),
        ("@hookimpl\ndef register_priors(register): register(3)", "subclass of Prior"),
        ("@hookimpl\ndef register_priors(register): 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef register_priors(other): ...", "'other'"),
        ("@hookimpl\ndef register_prior(register): ...", "unknown hook 'register_prior'"),
    ],
)
def test_a_broken_plugin_fails_alone(write, code, reason):
    registry = load_registry([write(code, "bad.py"), write(GOOD)])
    [failure] = registry.failures
    assert reason in failure.reason
    assert registry.sources["prior", "uniform"] == "zslbench"
    assert "good" in registry.priors


def test_asking_for_a_failed_plugin_gives_its_reason(write):
    newer = write("class P(Prior): name = 'p'; Settings = dict")
    registry = load_registry([newer, write("import not_installed", "other.py")])
    with pytest.raises(InputError, match=r"^p .* subclass of zslbench.Settings"):
        registry.prior("p")
    with pytest.raises(InputError, match=r"(?s)Did you mean 'uniform'.*not_installed"):
        registry.prior("unifrom")


def test_builtins_win_over_a_package_that_comes_first(write, monkeypatch):
    monkeypatch.syspath_prepend(write("class P(Prior): name = 'gt'", "aaa_plugin.py").parent)
    rival = SimpleNamespace(
        dist=SimpleNamespace(name="aaa"), load=EntryPoint("a", "aaa_plugin", "zslbench").load
    )
    found = [rival, *registry_module.entry_points(group="zslbench")]
    monkeypatch.setattr(registry_module, "entry_points", lambda group: found)
    registry = load_registry()
    assert registry.prior("gt").oracle
    assert [(failure.source, failure.name) for failure in registry.failures] == [("aaa", "gt")]


def test_an_installed_copy_does_not_stand_in_for_a_broken_file(write, monkeypatch):
    monkeypatch.syspath_prepend(write(GOOD, "installed/good_plugin.py").parent)
    found = [*registry_module.entry_points(group="zslbench"), EntryPoint("a", "good_plugin", "")]
    monkeypatch.setattr(registry_module, "entry_points", lambda group: found)
    assert load_registry().prior("good")
    registry = load_registry([write("import not_installed")])
    assert registry.prior("gt")
    with pytest.raises(InputError, match="not_installed"):
        registry.prior("good")


def test_a_copy_is_no_clash_but_a_changed_copy_is(write):
    first, copy = write(GOOD), write(GOOD, "copy/plugin.py")
    assert load_registry([first, first, copy]).failures == []
    changed = write(GOOD + "    oracle = True", "changed/plugin.py")
    assert [failure.source for failure in load_registry([first, changed]).failures] == [
        str(changed)
    ]


def test_an_edit_is_seen_at_once(write):
    for name in "ab":
        assert name in load_registry([write(f"class P(Prior): name = '{name}'")]).priors


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="no plugin file"):
        load_registry([tmp_path / "absent.py"])

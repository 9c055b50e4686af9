"""`zslbench list`: the plugins and data sets that can be run."""

from typing import Any

from zslbench.cli import options
from zslbench.data.load import DEMO, available_datasets
from zslbench.data.standard import COUNTS, FINGERPRINTS, FLO_URL
from zslbench.registry import PROJECT, load_registry, summary
from zslbench.support.terminal import plain_table, say


def command(plugin: options.Plugin = None, data_root: options.DataRoot = None) -> None:
    """List the plugins and data sets, and any plugin that failed to load."""
    registry = load_registry(plugin or ())

    def about(kind: str, name: str) -> str:
        text, source = summary(registry.find(name, kind)), registry.sources[kind, name]
        return text if source == PROJECT else f"{text} (from {source})".strip()

    datasets = {DEMO: "built in; synthetic", **available_datasets(data_root)}
    for name in COUNTS:
        source = "zslbench data fetch" if name in FINGERPRINTS else FLO_URL
        datasets.setdefault(name, f"missing: {source}")
    tables: dict[tuple[str, ...], Any] = {
        ("Method", "Kind", "Prior", "Summary"): [
            (name, _method_kind(method), method.default_prior, about("method", name))
            for name, method in registry.methods.items()
        ],
        ("Prior", "Kind", "Summary"): [
            (name, _prior_kind(prior), about("prior", name))
            for name, prior in registry.priors.items()
        ],
        ("Study", "Summary"): {
            "claims": "Every claim that the other studies declare, with a verdict.",
            **{name: about("study", name) for name in registry.studies},
        }.items(),
        ("Logger", "Summary"): [(name, about("logger", name)) for name in registry.loggers],
        ("Data set", "Where"): datasets.items(),
    }
    for header, rows in tables.items():
        print(plain_table(header, rows), end="\n\n")
    for failure in registry.failures:
        say(failure)


def _method_kind(method: Any) -> str:
    return "transductive" if method.transductive else "inductive"


def _prior_kind(prior: Any) -> str:
    if prior.oracle:
        return "oracle"
    return "estimated" if prior.is_estimated() else "fixed"

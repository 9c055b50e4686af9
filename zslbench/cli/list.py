"""`zslbench list`: the plugins and data sets that can be run."""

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
    methods, priors = [], []
    for name, method in registry.methods.items():
        kind = "transductive" if method.transductive else "inductive"
        methods.append((name, kind, method.default_prior, about("method", name)))
    for name, prior in registry.priors.items():
        kind = "true" if prior.oracle else "estimated" if prior.is_estimated() else "fixed"
        priors.append((name, kind, about("prior", name)))
    studies = {"claims": "Every claim that the other studies declare, with a verdict."}
    studies |= {name: about("study", name) for name in registry.studies}
    loggers = [(name, about("logger", name)) for name in registry.loggers]
    print(plain_table(["Method", "Kind", "Prior", "Summary"], methods), end="\n\n")
    print(plain_table(["Prior", "Kind", "Summary"], priors), end="\n\n")
    print(plain_table(["Study", "Summary"], studies.items()), end="\n\n")
    print(plain_table(["Logger", "Summary"], loggers), end="\n\n")
    print(plain_table(["Data set", "Where"], datasets.items()), end="\n\n")
    for failure in registry.failures:
        say(failure)

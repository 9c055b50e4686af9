"""`zslbench list`: the plugins and data sets that can be run."""

from collections.abc import Iterator
from pathlib import Path

from zslbench.cli import options


def command(plugin: options.Plugin = None, data_root: options.DataRoot = None) -> None:
    """List the plugins and data sets, and any plugin that failed to load."""
    from zslbench.cli.listing import print_rows
    from zslbench.registry import PROJECT, load_registry, summary

    registry = load_registry(plugin or ())

    def about(kind: str, name: str) -> str:
        text, source = summary(registry.find(name, kind)), registry.sources[kind, name]
        return text if source == PROJECT else f"{text} (from {source})".strip()

    methods = [
        (name, "transductive" if cls.transductive else "inductive", cls.default_prior)
        for name, cls in registry.methods.items()
    ]
    print_rows(
        ["Method", "Kind", "Prior", "Summary"], [(*row, about("method", row[0])) for row in methods]
    )
    priors = [
        (name, "oracle" if cls.oracle else "estimated" if cls.is_estimated() else "fixed")
        for name, cls in registry.priors.items()
    ]
    print_rows(["Prior", "Kind", "Summary"], [(*row, about("prior", row[0])) for row in priors])
    print_rows(["Study", "Summary"], [(name, about("study", name)) for name in registry.studies])
    print_rows(["Logger", "Summary"], [(name, about("logger", name)) for name in registry.loggers])
    print_rows(["Data set", "Where"], _datasets(data_root))
    for failure in registry.failures:
        print(failure)


def _datasets(data_root: Path | None) -> Iterator[tuple[str, str]]:
    from zslbench.data.load import DEMO, available_datasets
    from zslbench.data.standard import COUNTS, FINGERPRINTS, FLO_URL

    available = available_datasets(data_root)
    yield DEMO, "built in; synthetic"
    yield from ((name, str(folder)) for name, folder in available.items())
    for name in COUNTS:
        if name not in available:
            yield name, f"missing: {'zslbench data fetch' if name in FINGERPRINTS else FLO_URL}"

"""One self-contained HTML page. Tables are in the markup, and a script makes them interactive."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from zslbench.records import NO_PRIOR
from zslbench.registry import Registry, load_registry, summary
from zslbench.report.compare.caveats import TUNED_MARK
from zslbench.report.page import fields
from zslbench.report.page.comparisons import Texts
from zslbench.report.page.looks import looks
from zslbench.report.page.sections import sections
from zslbench.report.results import Results
from zslbench.report.tables import notes


def to_html(results: Results) -> str:
    loader = PackageLoader(__package__, "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    installed, texts = load_registry(), Texts()
    parts = list(sections(results, installed, texts))
    rows = [(key, row) for part in parts for key, row in part.rows.items()]
    look_of = looks([key for key, row in rows if row["groups"]])
    for key, row in rows:
        row["look"] = look_of.get(key)
    datasets = [dataset["name"] for part in parts for dataset in part.datasets]
    return environment.get_template("page.html").render(
        asset=lambda name: (files(__package__) / "assets" / name).read_text(encoding="utf-8"),
        run_count=sum(len(group.runs) for board in results.boards for group in board.groups),
        results=results,
        notes=notes,
        tuned_mark=TUNED_MARK,
        fields=fields,
        sections=parts,
        choices=fields.choices([row["fields"] for _, row in rows], datasets),
        about={kind: _about(kind, installed) for kind in ("method", "prior")},
        texts=list(texts),
    )


def _about(kind: str, installed: Registry) -> dict[str, tuple[str, str]]:
    """Each method or prior in its own words, with the work to cite."""
    plugins = installed.of_kind(kind).items()
    found = {name: (summary(plugin), getattr(plugin, "citation", "")) for name, plugin in plugins}
    return found | {NO_PRIOR: ("The method is given no class shares.", "")}

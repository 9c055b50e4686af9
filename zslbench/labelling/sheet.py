"""The contact sheet: one HTML file that shows what to check first, and a sample of each class."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Template
from pandas import DataFrame

from zslbench.labelling.checking import worth_checking
from zslbench.labelling.images import UnreadableImage, open_image
from zslbench.labelling.items import Items, Photos
from zslbench.labelling.labelling import NO_LABEL, Labels
from zslbench.runner.model.predictions import as_csv

STRIP = 6
THUMBNAIL = (240, 240)


def contact_sheet(items: Items, labels: Labels) -> str:
    paths = dict(zip(items.ids, items.paths, strict=True)) if isinstance(items, Photos) else {}

    def shown(rows: DataFrame, count: int = STRIP) -> list[dict[str, Any]]:
        records = rows.head(count).to_dict("records")
        return [{**row, "image": _thumbnail(paths.get(row["id"]))} for row in records]

    table = labels.table.assign(is_known=labels.table.id.isin(labels.known))
    to_check = table.iloc[worth_checking(labels)]
    # A confidence is often 1 but for rounding, and novelty then decides.
    table = table.round({"confidence": 2})
    table = table.sort_values(["confidence", "novelty"], ascending=[False, True])
    by_label, classes = dict(list(table.groupby("label"))), []
    for id_, title in labels.titles.items():
        own = by_label.get(id_, table[:0])
        answers = own[~own.is_known]
        half = min(STRIP, (len(answers) + 1) // 2)
        rows = {"Surest": shown(answers[:half]), "Least sure": shown(answers[half:][::-1])}
        classes.append({"name": title, "count": len(own), "rows": rows})
    by_novelty = table[~table.is_known].sort_values("novelty", ascending=False)
    rejected = by_novelty[by_novelty.label == ""]
    page = Template(Path(__file__).with_name("sheet.html").read_text("utf-8"), autoescape=True)
    return page.render(
        item="photo" if paths else "text",
        total=len(table),
        known=len(labels.known),
        to_check=shown(to_check, len(to_check)),
        lines=as_csv(to_check[["id", "label"]]),
        classes=classes,
        titles=labels.titles | {"": NO_LABEL},
        rejected=len(rejected),
        novel={
            "Rejected, most novel": shown(rejected),
            "Rejected, least novel": shown(rejected[STRIP:][::-1]),
            "Labelled, most novel": shown(by_novelty[by_novelty.label != ""]),
        },
    )


def _thumbnail(path: Path | None) -> str:
    """Empty for a text, or if the photo has gone since it was labelled."""
    if path is None:
        return ""
    try:
        image = open_image(path)
    except UnreadableImage:
        return ""
    image.thumbnail(THUMBNAIL)
    image.info.clear()  # a comment or a place in the photo must not travel with the sheet
    content = BytesIO()
    image.save(content, "JPEG", quality=80)
    return b64encode(content.getvalue()).decode()

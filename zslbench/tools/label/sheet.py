"""The contact sheet: one HTML file, with each class's surest and least sure photos inside it."""

from __future__ import annotations

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Template

from zslbench.data.formats.images import UnreadableImage, id_of, list_images, open_image
from zslbench.tools.label.photos import NO_LABEL, Labels

if TYPE_CHECKING:
    from pandas import DataFrame

PHOTOS_IN_A_ROW = 6
THUMBNAIL = (240, 240)


def contact_sheet(folder: Path, labels: Labels) -> str:
    paths = {id_of(image): folder / image for image in list_images(folder)}

    def shown(rows: DataFrame) -> list[dict[str, Any]]:
        photos = rows.head(PHOTOS_IN_A_ROW).to_dict("records")
        return [{**photo, "image": _thumbnail(paths.get(photo["id"]))} for photo in photos]

    # A confidence is often 1 but for rounding, and novelty then decides.
    table = labels.table.round({"confidence": 2})
    table = table.sort_values(["confidence", "novelty"], ascending=[False, True])
    classes = []
    for name in labels.classes:
        own = table[table.label == name]
        half = min(PHOTOS_IN_A_ROW, (len(own) + 1) // 2)
        rows = {"Surest": shown(own[:half]), "Least sure": shown(own[half:][::-1])}
        classes.append({"name": name, "count": len(own), "rows": rows})
    by_novelty = table.sort_values("novelty", ascending=False)
    rejected = by_novelty[by_novelty.label == ""]
    page = Template(Path(__file__).with_name("sheet.html").read_text("utf-8"), autoescape=True)
    return page.render(
        total=len(table),
        classes=classes,
        no_label=NO_LABEL,
        rejected=len(rejected),
        novel={
            "Rejected, most novel": shown(rejected),
            "Rejected, least novel": shown(rejected[PHOTOS_IN_A_ROW:][::-1]),
            "Labelled, most novel": shown(by_novelty[by_novelty.label != ""]),
        },
    )


def _thumbnail(path: Path | None) -> str:
    """Empty if the photo has gone since it was labelled."""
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

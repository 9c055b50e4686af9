import json
import os
import re
import shlex
import shutil
import subprocess
from html import unescape

import pytest

from zslbench.report.page.html import repeat_command
from zslbench.report.page.series import thin

NAME = "=a_b&</script><img src=x>|[bold]"
BROWSER = shutil.which("chromium")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
VISIT = """<script>
const seen = {};
const shown = () => all("tr[data-words]:not([hidden])", all("table")[0]);
const methods = () => shown().map(row => row.cells[0].textContent);
const type = text => { filter.value = text; filter.dispatchEvent(new Event("input")); };
const t1 = all(".sortable button").find(button => button.textContent === "T1");
seen.plots = all("svg").length;
seen.broken = all("svg").some(plot => /NaN|undefined|Infinity/.test(plot.outerHTML));
seen.images = all("img").length;
seen.legend = all(".legend span").map(key => key.textContent);
t1.click(); seen.descending = methods();
t1.click(); seen.ascending = methods();
type("BETA cub, gamma"); seen.filtered = methods(); seen.curves = all("polyline").length;
type("zzz"); seen.nothing = !document.getElementById("nothing").hidden;
type("beta"); metric.value = "h"; metric.dispatchEvent(new Event("change"));
seen.axis = all("svg")[0].getAttribute("aria-label");
all(".runs summary")[0].click(); all("tr:not([hidden]) .open")[0].click();
seen.command = document.querySelector("dialog[open] pre").textContent;
document.body.replaceChildren(html("output", {}, JSON.stringify(seen)));
</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs chromium")
def test_the_page_in_a_browser(run, saved, cli, tmp_path):
    beta = run("beta", (90, 90, 90))
    records = [run(NAME), beta, run("gamma", (9, 9, 9)), run("delta", (80, 80, 80), prior="gt")]
    page = tmp_path / "page.html"
    assert cli("report", saved(*records), "--out", page).code == 0
    page.write_text(page.read_text("utf-8") + VISIT, "utf-8")
    command = [BROWSER, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    assert json.loads(unescape(re.search("<output>(.*)</output>", dom)[1])) == {
        "plots": 4,
        "broken": False,
        "images": 0,
        "legend": ["beta · cpe", "delta · gt†", f"{NAME} · cpe", "gamma · cpe"],
        "descending": ["beta", NAME, "gamma", "delta"],
        "ascending": ["gamma", NAME, "beta", "delta"],
        "filtered": ["gamma", "beta"],
        "curves": 2,
        "nothing": True,
        "axis": "H (%) by Epoch",
        "command": repeat_command(beta),
    }


def test_the_page_is_self_contained_and_small_with_many_runs(run, saved, cli):
    history = [{"epoch": e + 1, "seconds": e, "losses": {}, "pb": e / 7} for e in range(300)]
    big = {"t1": list(range(1, 73)), "history": history, "data": {"name": NAME}}
    records = [run(f"m{n // 4}", seed=n % 4, **big) for n in range(200)]
    page = cli("table", saved(*records), "--format", "html").out
    assert len(page.encode()) < 500_000
    assert "<img" not in page
    assert not re.search(r"""(src|href)=["'](?!#)|url\(|@import""", page)


def test_the_command_is_quoted_for_a_shell(run):
    record = run(data={"name": "my birds; $(x)"}, overrides={"p.table": {"it's": 1}, "on": False})
    words = shlex.split(repeat_command(record))
    assert {"my birds; $(x)", 'p.table={"it\'s": 1}', "on=false"} <= set(words)


def test_the_page_shows_each_kind_of_task(run, saved, cli):
    drawn = run(present=(1, 4), pool_rows=1, draws=5, refine=True, offset=0, also={"ausuc": 41.5})
    assert "--present 1-4 --pool-rows 1 --draws 5 --refine --calibrate" in repeat_command(drawn)
    assert ">41.5<" in cli("table", saved(drawn), "--format", "html").out
    page = cli("table", saved(run(data={"names_only": True})), "--format", "html").out
    assert re.findall(r'<option value="(\w+)"', page) == ["t1", "acc", "pb"]
    assert ">ACC<" in page and ">H<" not in page


def test_thinning_keeps_the_ends():
    assert thin(range(101), 5) == [0, 25, 50, 75, 100]
    assert thin(range(3), 5) == [0, 1, 2]

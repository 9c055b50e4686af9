// Filtering, sorting and the runs' dialogs.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const words = text => text.toLowerCase().split(/[\s,()·†]+/).filter(Boolean);
const filter = document.getElementById("filter");
const metric = document.getElementById("metric");

// Every word of one alternative must begin a word of the text: "fvaegan" leaves out "tfvaegan".
function matches(text) {
  const found = words(text);
  const alternatives = filter.value.split(",").map(words).filter(wanted => wanted.length);
  const present = word => found.some(other => other.startsWith(word));
  return !alternatives.length || alternatives.some(wanted => wanted.every(present));
}

function refresh() {
  for (const section of all("section")) {
    const passes = text => matches(`${section.dataset.words} ${text}`);
    for (const row of all("tr[data-words]", section)) row.hidden = !passes(row.dataset.words);
    for (const part of [section, ...all("tbody, .tables .card", section)]) {
      part.hidden = !part.querySelector("tr[data-words]:not([hidden])");
    }
    for (const card of all(".plots", section)) {
      const data = JSON.parse(card.querySelector("script").textContent);
      data.series = data.series.filter(series => passes(series.name));
      card.hidden = !data.series.length;
      card.querySelector(".drawing").replaceChildren(...drawPlots(data, metric.value));
    }
  }
  document.getElementById("nothing").hidden = all("section").some(section => !section.hidden);
}

// Rows move within their own tbody, so oracle priors stay apart. Missing figures stay last.
function sortBy(heading) {
  const numeric = heading.classList.contains("n");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = (first, second) => {
    const [a, b] = [first, second].map(row => row.cells[heading.cellIndex]);
    const sign = descending ? -1 : 1;
    if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const missing = ("value" in b.dataset) - ("value" in a.dataset);
    return missing || sign * (a.dataset.value - b.dataset.value) || 0;
  };
  for (const body of heading.closest("table").tBodies) {
    body.append(...all("tr[data-words]", body).sort(compare));
  }
}

for (const heading of all(".sortable th")) heading.onclick = () => sortBy(heading);
for (const button of all(".open")) button.onclick = () => button.nextElementSibling.showModal();
filter.oninput = metric.onchange = refresh;
refresh();

const body = document.querySelector("tbody");
const rows = [...body.rows];
const filters = document.querySelector("#filters");
const fold = (text) => text.normalize("NFKC").toLowerCase();
const searchable = rows.map((row) => fold(row.querySelector(".who").textContent));

function filter() {
  const { search, state, physician, date, shown } = filters.elements;
  const words = fold(search.value).split(/\s+/);
  rows.forEach((row, index) => {
    row.hidden = !(
      words.every((word) => searchable[index].includes(word)) &&
      (!state.value || row.dataset.state.split(" ").includes(state.value)) &&
      (!physician.value || row.dataset.physician === physician.value) &&
      (!date.value || row.dataset.date === date.value)
    );
  });
  shown.value = shown.dataset.text.replace("#", rows.filter((row) => !row.hidden).length);
}

// A third click on a heading brings back the first order, with what needs attention on top.
function sort(button) {
  const heading = button.parentElement;
  const order = { ascending: "descending", descending: null }[heading.ariaSort] ?? (heading.ariaSort ? null : "ascending");
  for (const other of document.querySelectorAll("th")) other.ariaSort = other === heading ? order : null;
  const { compare } = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const sign = { ascending: 1, descending: -1 }[order] ?? 0;
  const keyed = rows.map((row) => [row.dataset[button.dataset.sort], row]);
  body.replaceChildren(...keyed.sort(([a], [b]) => sign * compare(a, b)).map(([, row]) => row));
}

filters.addEventListener("input", filter);
filters.addEventListener("submit", (event) => event.preventDefault());
for (const button of document.querySelectorAll("[data-sort]")) button.addEventListener("click", () => sort(button));
addEventListener("pageshow", filter);

// Tables that sort and filter, and the symbol that is shown in detail.
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading, rows) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = heading.classList.contains("number");
  const keyed = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: numeric ? Number(cell.dataset.value) : cell.textContent };
  });
  // A row without a value goes last in either direction.
  const compare = numeric
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0
    : (a, b) => sign * collator.compare(a, b);
  return keyed.sort((a, b) => compare(a.key, b.key)).map(({ row }) => row);
}

function enliven(table) {
  const body = table.querySelector("tbody");
  const rows = [...body.rows];
  for (const button of table.querySelectorAll("th button")) {
    button.onclick = () => body.replaceChildren(...sortBy(button.parentNode, rows));
  }
  const input = table.querySelector("input");
  if (!input) return;
  const words = rows.map((row) =>
    [...row.querySelectorAll("td[class]")].map((cell) => cell.textContent.toLowerCase()),
  );
  input.oninput = () => {
    const wanted = input.value.trim().toLowerCase();
    rows.forEach((row, i) => (row.hidden = !words[i].some((text) => text.includes(wanted))));
    const [shown, all] = [rows.filter((row) => !row.hidden), rows].map((each) => each.length.toLocaleString("en"));
    table.querySelector("output").value = wanted ? `${shown} of ${all} rows` : `${all} rows`;
  };
  input.oninput();
}

function showDetail(holder, parts) {
  for (const plot of holder.querySelectorAll(".plot")) Plotly.purge(plot);
  holder.replaceChildren();
  for (const { title, tiles, words, cautions, charts } of parts) {
    const tile = ([name, figure, remark]) =>
      element("div", "", element("span", "", name), element("strong", "", figure), element("span", "", remark));
    if (title) holder.append(element("h3", "", title));
    if (tiles.length) holder.append(element("div", "tiles", ...tiles.map(tile)));
    holder.append(...words.map((text) => element("p", "", text)));
    holder.append(...cautions.map((text) => element("p", "caution", text)));
    if (charts.length) drawCharts(holder.appendChild(element("div", "charts")), charts);
  }
}

function offerDetails(section) {
  const [select, bySymbol] = [section.querySelector("select"), new Map(details)];
  select.append(...[...bySymbol.keys()].sort(collator.compare).map((name) => new Option(name, name)));
  select.onchange = () => showDetail(section.lastElementChild, bySymbol.get(select.value));
  for (const button of document.querySelectorAll("td.symbol button")) {
    button.onclick = () => {
      select.value = button.value;
      select.onchange();
      section.scrollIntoView();
    };
  }
  select.value = details[0][0];
  select.onchange();
}

document.querySelectorAll(".table").forEach(enliven);
document.querySelectorAll("#detail").forEach(offerDetails);
for (const grid of document.querySelectorAll("[data-charts]")) {
  drawCharts(grid, grid.dataset.charts.split(" ").map(Number));
}

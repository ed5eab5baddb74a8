// The page draws from its address alone: #symbol=AAPL&sort=-volatility&filter=aapl+msft
const collator = new Intl.Collator("en", { numeric: true });
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const detail = document.getElementById("detail");
const partsOf = new Map(details);
const title = document.title;
const STANDING = ["forecasts", "expired", "skipped", "symbols"]; // the tables of which a symbol is in one

const address = () => new URLSearchParams(location.hash.slice(1));

function addressWith(name, value) {
  const state = address();
  if (value) state.set(name, value);
  else state.delete(name);
  return `#${state}`;
}

function go(name, value, replace = false) {
  const next = addressWith(name, value);
  if (next !== `#${address()}`) history[replace ? "replaceState" : "pushState"](null, "", next);
  draw();
}

const tables = all(".table.sortable").map((holder) => ({
  holder,
  headings: all("th", holder),
  rows: all("tbody tr", holder).map((row) => ({
    row,
    symbol: row.cells[0].textContent,
    words: all("td[class]:not(.symbol)", row).map((cell) => ` ${cell.textContent.toLowerCase()}`).join(""),
  })),
}));

function sortTable({ holder, headings, rows }, sort) {
  const heading = headings.find((each) => each.dataset.key === sort.replace(/^-/, ""));
  const sign = sort.startsWith("-") ? -1 : 1;
  for (const each of headings) each.ariaSort = each !== heading ? null : sign > 0 ? "ascending" : "descending";
  const numeric = heading?.classList.contains("number");
  const keyed = rows.map(({ row }) => {
    const cell = heading && row.cells[heading.cellIndex];
    return { row, key: numeric ? Number(cell.dataset.value) : (cell?.textContent ?? "") };
  });
  // A row without a value goes last in either direction.
  const compare = numeric
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0
    : (a, b) => sign * collator.compare(a, b);
  holder.querySelector("tbody").replaceChildren(...keyed.sort((a, b) => compare(a.key, b.key)).map(({ row }) => row));
}

// Each word finds the symbols that begin with it or, if there are none, the rows that have such a word.
function matcher(filter) {
  const rows = tables.flatMap((table) => table.rows);
  const begins = (word) => (row) => row.symbol.toLowerCase().startsWith(word);
  const has = (word) => (row) => row.words.includes(` ${word}`);
  const found = (word) => [begins(word), has(word)].find((test) => rows.some(test));
  const whole = filter.replace(/^[\s,]+|[\s,]+$/g, "").toLowerCase();
  const tests = found(whole) ? [found(whole)] : whole.split(/[\s,]+/).filter(Boolean).map(found);
  return (row) => tests.some((test) => test?.(row));
}

function filterTables(filter) {
  const matches = matcher(filter);
  for (const { rows } of tables) for (const each of rows) each.row.hidden = !matches(each);
  const shown = ({ rows }) => rows.filter(({ row }) => !row.hidden).length;
  const count = (number) => number.toLocaleString("en");
  for (const table of tables) {
    const [input, output] = all("input, output", table.holder);
    if (!input) continue;
    if (input.value !== filter) input.value = filter;
    const elsewhere = tables.filter((other) => filter && !shown(table) && STANDING.includes(other.holder.id) && shown(other));
    const pointers = elsewhere.map((other) => `; ${count(shown(other))} under “${other.holder.dataset.title}”`);
    output.value = `${filter ? `${count(shown(table))} of ` : ""}${count(table.rows.length)} rows${pointers.join("")}`;
  }
}

// A symbol without parts of its own shows its row of the first table that has one.
function partsFromRow(symbol) {
  for (const { holder, headings, rows } of tables) {
    const cells = rows.find((each) => each.symbol === symbol)?.row.cells;
    if (!cells) continue;
    const tiles = headings.map((heading, i) => [heading.textContent, cells[i].textContent]).slice(1);
    const why = tiles.find(([name]) => name === "Why");
    if (why) return [{ cautions: [`${symbol} has no forecast: ${why[1]}`] }];
    const words = [`This file has no charts of it. For those, run: nextclose report ${symbol}`];
    return [{ title: holder.dataset.title, tiles: tiles.filter(([, figure]) => figure !== "-"), words }];
  }
  return [{ cautions: [`${symbol} is not in this report.`] }];
}

function showDetail(symbol) {
  const [select, holder] = [detail.querySelector("select"), detail.lastElementChild];
  if (![...select.options].some((option) => option.value === symbol)) select.append(new Option(symbol, symbol));
  select.value = symbol;
  for (const plot of all(".plot", holder)) Plotly.purge(plot);
  holder.replaceChildren();
  for (const { title, tiles, words, cautions, charts } of partsOf.get(symbol) ?? partsFromRow(symbol)) {
    const tile = ([name, figure, remark]) =>
      element("div", "", element("span", "", name), element("strong", "", figure), element("span", "", remark ?? ""));
    if (title) holder.append(element("h3", "", title));
    holder.append(...(cautions ?? []).map((text) => element("p", "caution", text)));
    if (tiles?.length) holder.append(element("div", "tiles", ...tiles.map(tile)));
    holder.append(...(words ?? []).map((text) => element("p", "", text)));
    if (charts?.length) drawCharts(holder.appendChild(element("div", "charts")), charts);
  }
}

// As everywhere, a name that is no symbol stands for its capitals.
const spelt = (name) => (tables.some(({ rows }) => rows.some((row) => row.symbol === name)) ? name : name.toUpperCase());

function turnToDetail() {
  detail.scrollIntoView();
  detail.focus({ preventScroll: true });
}

const drawn = {};

function draw() {
  const state = address();
  const steps = {
    sort: (sort) => tables.forEach((table) => sortTable(table, sort)),
    filter: filterTables,
    symbol: (symbol) => {
      document.title = symbol ? `${symbol}: ${title}` : title;
      if (detail) showDetail(spelt(symbol) || (details[0]?.[0] ?? tables[0].rows[0].symbol));
    },
  };
  for (const [name, step] of Object.entries(steps)) {
    const value = state.get(name) ?? "";
    if (drawn[name] !== value) step((drawn[name] = value));
  }
  for (const link of all("nav a")) link.hash = state.toString();
}

// On a phone a row becomes a card, whose cells need their headings beside them.
for (const table of all("table:has(th:nth-child(4))")) {
  const headings = all("th", table).map((heading) => heading.textContent);
  table.classList.add("cards");
  for (const row of table.tBodies[0].rows) headings.forEach((text, i) => i && (row.cells[i].dataset.label = text));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-symbol]");
  const heading = event.target.closest("th button")?.parentNode;
  if (heading) go("sort", (heading.ariaSort === "ascending" ? "-" : "") + heading.dataset.key);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go("symbol", link.dataset.symbol);
  turnToDetail();
});
// Typing makes one step of history, and not one for each letter.
for (const input of all(".controls input")) input.oninput = () => go("filter", input.value, address().has("filter"));
if (detail) {
  const select = detail.querySelector("select");
  select.append(...[...partsOf.keys()].sort(collator.compare).map((name) => new Option(name, name)));
  select.onchange = () => go("symbol", select.value);
  detail.querySelector("h2 + button").addEventListener("click", () => {
    const own = all(".table a[data-symbol]").find((link) => link.dataset.symbol === select.value && link.offsetParent);
    (own ?? document.querySelector(".table .scroll")).focus();
  });
}
for (const notice of all("[data-from]")) notice.hidden = Date.now() < 1000 * notice.dataset.from;
addEventListener("popstate", draw);
addEventListener("beforeprint", () => all("details").forEach((fold) => (fold.open = true)));

for (const grid of all("[data-charts]")) drawCharts(grid, grid.dataset.charts.split(" ").map(Number));
draw();
if (detail && address().has("symbol")) turnToDetail();

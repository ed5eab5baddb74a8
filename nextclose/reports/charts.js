// Draws with Plotly the charts that packing.py has packed.
const { pool, details, ink, grey } = JSON.parse(document.getElementById("data").textContent);
const DAY = 86400000;
const FIGURES = ",.5~r";
// On a touch screen, a drag scrolls the page, and the end of a pinch is no double click. zoom.js does the rest.
const BY_TOUCH = matchMedia("(pointer: coarse)").matches;
const OPTIONS = { displayModeBar: false, responsive: true, doubleClick: BY_TOUCH ? false : "autosize" };
const STYLES = {
  line: { mode: "lines", line: { width: 1.7 } },
  dashes: { mode: "lines", line: { width: 1.4, dash: "dash" }, hoverinfo: "skip" },
  dots: { mode: "markers", marker: { size: 8 } },
  cloud: { mode: "markers", marker: { size: 4.5, opacity: 0.55 } },
  bars: { type: "bar", width: 0.6 },
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Plotly reads tags and formulas in a label, and a user's name must stay text.
function literal(text) {
  return text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`).replaceAll("\n", "<br>");
}

function unpack(place) {
  if (place === null) return null;
  const [dated, size, text] = pool[place];
  const { buffer } = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const numbers = Array.from(size === 4 ? new Float32Array(buffer) : new Float64Array(buffer));
  return dated ? numbers.map((days) => new Date(Math.round(days * DAY)).toJSON()) : numbers;
}

function traces([style, ...arrays], xAxis, yAxis) {
  const [kind, name, color] = pool[style];
  const [x, y, low, high] = arrays.map(unpack);
  const named = { name: literal(name), showlegend: name !== "" };
  if (kind === "band") {
    const edge = { ...named, x, mode: "lines", line: { width: 0, color }, legendgroup: name };
    return [
      { ...edge, y: low, showlegend: false, hovertemplate: `%{y:${FIGURES}}<extra>${edge.name}, lower</extra>` },
      { ...edge, y: high, fill: "tonexty", fillcolor: `${color}2b`, hovertemplate: `%{y:${FIGURES}}<extra>${edge.name}, upper</extra>` },
    ];
  }
  const across = yAxis.labels.length > 0;
  const trace = { ...STYLES[kind], ...named, x, y, orientation: across ? "h" : "v" };
  trace.line = { ...trace.line, color };
  trace.marker = { ...trace.marker, color };
  if (across || xAxis.labels.length) trace.hoverinfo = across ? "x" : "y";
  else if (!name) trace.hoverinfo ??= "x+y";
  if (low) {
    const values = across ? x : y;
    const [value, lower, upper] = [across ? "x" : "y", "customdata[0]", "customdata[1]"].map((key) => `%{${key}:${FIGURES}}`);
    trace.customdata = low.map((bound, i) => [bound, high[i]]);
    const bounds = low.some(Number.isFinite) ? ` (lower ${lower}, upper ${upper})` : "";
    trace.hovertemplate = `${value}${bounds}<extra>${named.name}</extra>`;
    trace[across ? "error_x" : "error_y"] = {
      array: high.map((bound, i) => bound - values[i]),
      arrayminus: low.map((bound, i) => values[i] - bound),
      color: kind === "bars" ? ink : color,
      thickness: 1.5,
      width: values.length > 40 ? 0 : 3,
    };
  }
  return [trace];
}

function axisLayout({ title, labels, guides, covers, log }, gridded) {
  const layout = {
    title: { text: literal(title), standoff: 8, font: { size: 12 } },
    tickangle: labels.length ? "auto" : 0,
    zeroline: false,
    showgrid: gridded,
    gridcolor: "#e6eaee",
    exponentformat: "power",
    minexponent: 5,
    ticklabelstandoff: 4,
    autorangeoptions: { include: [...guides, ...covers] },
  };
  if (log) layout.type = "log";
  if (labels.length) Object.assign(layout, { tickvals: [...labels.keys()], ticktext: labels.map(literal) });
  return layout;
}

function leastHeight({ labels }, wide) {
  const lines = Math.max(1, ...labels.map((label) => label.split("\n").length));
  return Math.max(wide ? 340 : 270, 60 + labels.length * (8 + 13 * lines));
}

function chartLayout(x, y, timed, width) {
  const line = { color: grey, width: 1, dash: "dot" };
  const rows = y.labels.length;
  const layout = {
    paper_bgcolor: "#fff0",
    plot_bgcolor: "#fff0",
    margin: { l: 10, r: 24, t: 8, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#586573" },
    xaxis: { ...axisLayout(x, rows > 0), automargin: "bottom", nticks: Math.max(5, Math.round(width / 90)) },
    yaxis: { ...axisLayout(y, rows === 0), automargin: "left" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: timed ? "x unified" : "closest",
    hoverlabel: { namelength: -1, bgcolor: "#fff" },
    dragmode: BY_TOUCH ? false : "zoom",
    shapes: [
      ...x.guides.map((at) => ({ type: "line", line, x0: at, x1: at, yref: "paper", y0: 0, y1: 1 })),
      ...y.guides.map((at) => ({ type: "line", line, y0: at, y1: at, xref: "paper", x0: 0, x1: 1 })),
    ],
  };
  if (rows) layout.yaxis.range = [rows - 0.5, -0.5];
  return layout;
}

// A chart that would be alone in its row takes the whole of it.
function fillRows(figures) {
  for (let i = 0; i < figures.length; i++) {
    if (figures[i].className === "" && figures[i + 1]?.className === "") i++;
    else figures[i].className = "wide";
  }
}

// The grid must be in the page, and whole, before a chart can measure its place.
function drawCharts(grid, places) {
  const drawings = places.map((place) => {
    const [words, xPlace, yPlace, marks] = pool[place];
    const [title, note, wide] = pool[words];
    const [x, y, plot] = [pool[xPlace], pool[yPlace], element("div", "plot")];
    const caption = element("figcaption", "", element("strong", "", title), element("p", "", note));
    const zooms = !(x.labels.length || y.labels.length);
    if (zooms) caption.prepend(zoomButtons(plot));
    if (zooms) followTouches(plot);
    grid.append(element("figure", wide ? "wide" : "", caption, plot));
    const data = marks.flatMap((mark) => traces(mark, x, y));
    const timed = typeof data[0].x[0] === "string" && data.some((trace) => trace.mode === "lines");
    plot.style.minHeight = `${leastHeight(y, wide)}px`;
    return () => Plotly.newPlot(plot, data, chartLayout(x, y, timed, plot.clientWidth), OPTIONS);
  });
  fillRows([...grid.children]);
  for (const draw of drawings) draw();
}

// Paper has another width, and no time to draw again, so each chart is scaled to it.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));

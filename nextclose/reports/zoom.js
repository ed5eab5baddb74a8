// Zoom along a chart's x axis by buttons or a pinch, and pan by a finger. Plotly has only the mouse's.
const isTimed = (plot) => plot.layout.xaxis.type === "date";
const toNumber = (x) => (typeof x === "string" ? Date.parse(x.replace(" ", "T").replace(/(T[^Z]*)$/, "$1Z")) : x);
const xRange = (plot) => plot.layout.xaxis.range.map(toNumber);

// The y axis follows what is in view, unless it holds names.
function showRange(plot, [from, to]) {
  const update = { "xaxis.range": [from, to].map((x) => (isTimed(plot) ? new Date(x).toJSON() : x)) };
  const seen = plot.data.flatMap(({ x, y, error_y: bars }) =>
    y.flatMap((value, i) => {
      if (!(toNumber(x[i]) >= from && toNumber(x[i]) <= to)) return [];
      return [value, value + bars?.array[i], value - bars?.arrayminus[i]].filter(Number.isFinite);
    }),
  );
  const [low, high] = [Math.min, Math.max].map((pick) => seen.reduce((a, b) => pick(a, b), seen[0]));
  if (isTimed(plot) && high > low) update["yaxis.range"] = [low - (high - low) / 10, high + (high - low) / 10];
  Plotly.relayout(plot, update);
}

// `at` is the share of the width that stays in place.
function zoomed([from, to], factor, at) {
  const [pivot, width] = [from + at * (to - from), (to - from) / factor];
  return [pivot - at * width, pivot + (1 - at) * width];
}

function zoomButtons(plot) {
  const by = (factor) => () => showRange(plot, zoomed(xRange(plot), factor, isTimed(plot) ? 1 : 0.5));
  const reset = () => Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": true });
  const buttons = [["+", "Zoom in", by(2)], ["−", "Zoom out", by(0.5)], ["↺", "Show all", reset]];
  const made = buttons.map(([sign, label, onclick]) =>
    Object.assign(element("button", "", sign), { ariaLabel: label, title: label, onclick }),
  );
  return element("div", "zoom", ...made);
}

function followTouches(plot) {
  let start = null;
  const grip = ({ touches }) => {
    const { left, width } = plot.querySelector(".nsewdrag").getBoundingClientRect();
    const [one, other = one] = touches;
    const apart = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    return { at: ((one.clientX + other.clientX) / 2 - left) / width, apart, range: xRange(plot) };
  };
  const begin = (event) => (start = event.touches.length ? grip(event) : null);
  const move = (event) => {
    const now = grip(event);
    if (!start || !(now.apart || plot.layout.xaxis.autorange === false)) return;
    const [from, to] = zoomed(start.range, start.apart ? now.apart / start.apart : 1, start.at);
    const shift = (start.at - now.at) * (to - from);
    showRange(plot, [from + shift, to + shift]);
  };
  for (const [name, listener] of Object.entries({ touchstart: begin, touchend: begin, touchmove: move })) {
    plot.addEventListener(name, listener, { capture: true, passive: true });
  }
}

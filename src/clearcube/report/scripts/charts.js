const COLOURS = ["#c4600a", "#1463c4", "#1c2430", "#b3228f"];
const number = (value, digits = 6) => (Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "no data");

function add(parent, tag, attributes, text = "") {
  const child = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) child.setAttribute(key, value);
  child.textContent = text;
  return parent.appendChild(child);
}

// A function from values to pixels, and about `count` round values to label.
function axis(values, from, to, count, leastStep = 0) {
  let [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  if (!values.length) low = high = 0;
  const margin = 0.04 * (high - low) || Math.abs(low) / 100 || 1;
  [low, high] = [low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = Math.max(power * [1, 2, 5, 10].find((size) => count * size * power >= high - low), leastStep);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return [(value) => from + ((to - from) * (value - low)) / (high - low), ticks];
}

// `along` has the places `xs`, their `names`, a `title`, perhaps a `format`, whether a line `joins` a place to the one
// before, the `chosen` place, and what to do on a `pick`. A curve has a label, a value or NaN for each place, and perhaps
// `dots` in place of a line.
function chart(figure, along, curves, unit, height = 210) {
  const { xs, chosen } = along;
  const [width, left, bottom] = [figure.clientWidth, 64, height - 34];
  const caption = document.createElement("figcaption");
  figure.replaceChildren(caption);
  const svg = add(figure, "svg", { width, height, role: "img", "aria-label": `${unit} by ${along.title}` });
  const [x, xTicks] = axis(xs, left, width - 12, Math.max(width / (along.format ? 130 : 80), 2), 1);
  const [y, yTicks] = axis(curves.flatMap((curve) => curve.values).filter(Number.isFinite), bottom, 6, height / 40);
  for (const tick of yTicks) {
    add(svg, "line", { x1: left, x2: width - 12, y1: y(tick), y2: y(tick), stroke: tick ? "#e3e7ec" : "#9aa3b0" });
    add(svg, "text", { x: left - 4, y: y(tick) + 4, "text-anchor": "end" }, number(tick));
  }
  for (const tick of xTicks) {
    const anchor = x(tick) > width - 36 ? "end" : "middle";
    add(svg, "text", { x: x(tick), y: bottom + 15, "text-anchor": anchor }, (along.format ?? number)(tick));
  }
  const title = { "text-anchor": "middle", fill: "#566173" };
  add(svg, "text", { x: (left + width) / 2, y: height - 4, ...title }, along.title);
  add(svg, "text", { transform: `translate(11 ${bottom / 2}) rotate(-90)`, ...title }, unit);
  const cursor = add(svg, "line", { y1: 6, y2: bottom, stroke: "#566173", "stroke-dasharray": "3 3" });

  curves.forEach(({ values, dots, colour }, index) => {
    const paint = COLOURS[colour ?? index];
    const joined = (place) => !dots && Number.isFinite(values[place - 1] + values[place]) && along.joins(place);
    let path = "";
    values.forEach((value, place) => {
      if (!Number.isFinite(value)) return;
      const [cx, cy] = [x(xs[place]), y(value)];
      if (xs.length <= 40 || !(joined(place) || joined(place + 1))) add(svg, "circle", { cx, cy, r: dots ? 3.5 : 2, fill: paint });
      path += `${joined(place) ? "L" : "M"}${cx},${cy}`;
    });
    if (!dots) add(svg, "path", { d: path, fill: "none", stroke: paint, "stroke-width": 1.3 });
  });

  function read(place) {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(xs[place]));
    const entry = (textContent, color) => Object.assign(document.createElement("span"), { textContent, style: `color: ${color}` });
    const entries = curves.map(({ label, values, dots, colour }, index) => {
      const value = Number.isFinite(values[place]) ? ` ${number(values[place])}` : "";
      return entry(`${dots ? "●" : "—"}\u00a0${label}${value}`, COLOURS[colour ?? index]);
    });
    caption.replaceChildren(entry(`${along.names[place]}:`, "inherit"), ...entries);
  }
  function nearest(event) {
    const at = event.clientX - svg.getBoundingClientRect().left;
    return xs.reduce((best, _, place) => (Math.abs(x(xs[place]) - at) < Math.abs(x(xs[best]) - at) ? place : best), 0);
  }
  svg.addEventListener("pointermove", (event) => read(nearest(event)));
  svg.addEventListener("pointerleave", () => read(chosen));
  svg.addEventListener("click", (event) => along.pick(nearest(event)));
  read(chosen);
}


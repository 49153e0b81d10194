"use strict";
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const COLOURS = ["#d9730d", "#1463c4", "#1c2430"];
const DAY = 864e5;
const bandAxis = data.wavelengths ?? data.bands.map((_, band) => band + 1);
const bandTitle = data.wavelengths ? "wavelength, nm" : "band";
let row = data.rows.length >> 1;
let column = data.columns.length >> 1;

for (const probe of data.probes) probe.bytes = atob(probe.codes);

function sample(probe, date, band) {
  const place = 2 * (((date * data.bands.length + band) * data.rows.length + row) * data.columns.length + column);
  const code = probe.bytes.charCodeAt(place) + 256 * probe.bytes.charCodeAt(place + 1);
  return code === 65535 ? null : probe.low[band] + code * probe.step[band];
}

function add(parent, tag, attributes, text = "") {
  const child = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) child.setAttribute(key, value);
  child.textContent = text;
  return parent.appendChild(child);
}

// A function from values to pixels, and round values to label.
function axis(values, from, to, leastStep = 0) {
  let low = values.reduce((a, b) => Math.min(a, b), Infinity);
  let high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  if (!values.length) low = high = 0;
  const margin = 0.04 * (high - low) || Math.abs(low) / 100 || 1;
  [low, high] = [low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = Math.max(power * [1, 2, 5, 10].find((size) => 6 * size * power >= high - low), leastStep);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return [(value) => from + ((to - from) * (value - low)) / (high - low), ticks];
}

const number = (value) => String(Number(value.toPrecision(7)));

// Each curve has a label, xs, ys with null for gaps, and perhaps dots in place of a line.
function chart(id, curves, title, format = number) {
  element(id).replaceChildren();
  const svg = add(element(id), "svg", { viewBox: "0 0 600 280", role: "img" });
  const [x, xTicks] = axis(curves.flatMap((curve) => curve.xs), 66, 570, 1);
  const [y, yTicks] = axis(curves.flatMap((curve) => curve.ys).filter((value) => value !== null), 240, 26);
  for (const tick of yTicks) {
    add(svg, "line", { x1: 66, x2: 570, y1: y(tick), y2: y(tick), stroke: "#dde2e8" });
    add(svg, "text", { x: 60, y: y(tick) + 4, "text-anchor": "end" }, number(tick));
  }
  for (const tick of xTicks) add(svg, "text", { x: x(tick), y: 257, "text-anchor": "middle" }, format(tick));
  add(svg, "text", { x: 318, y: 275, "text-anchor": "middle", fill: "#5a6575" }, title);
  curves.forEach(({ label, xs, ys, dots }, index) => {
    const colour = COLOURS[index];
    const points = xs.map((at, place) => [at, ys[place]]).sort((a, b) => a[0] - b[0]);
    const moves = points.map(([at, value], place) => {
      if (value === null) return "";
      if (dots || points.length <= 40) add(svg, "circle", { cx: x(at), cy: y(value), r: dots ? 4.5 : 2.5, fill: colour });
      return `${place && points[place - 1][1] !== null ? "L" : "M"}${x(at)},${y(value)}`;
    });
    if (!dots) add(svg, "path", { d: moves.join(""), fill: "none", stroke: colour, "stroke-width": 1.4 });
    add(svg, "text", { x: 66 + 170 * index, y: 14, fill: colour, "font-weight": 600 }, `${dots ? "●" : "—"} ${label}`);
  });
}

function draw() {
  const [date, pictures] = data.frames[element("date").value];
  const view = element("view").selectedIndex;
  ["before", "after", "difference"].forEach((id, index) => element(id)?.setAttribute("src", pictures[view][index]));
  element("day").textContent = date;
  element("mark").style.top = `${(100 * (data.rows[row] + 0.5)) / data.shape[0]}%`;
  element("mark").style.left = `${(100 * (data.columns[column] + 0.5)) / data.shape[1]}%`;
  const place = `column ${data.corner[1] + data.columns[column]}, row ${data.corner[0] + data.rows[row]}`;
  element("pixel").textContent = `${data.bands.length > 1 ? "Spectra" : "The pixel"} at ${place}${date && ` on ${date}`}`;
  const spectra = data.probes.slice(0, 2).map((probe) => ({
    label: probe.label,
    xs: bandAxis,
    ys: bandAxis.map((_, band) => sample(probe, probe.dates.indexOf(date), band)),
  }));
  chart("spectra", spectra, bandTitle);
  if (element("series")) {
    const band = data.views[view][0];
    element("when").textContent = `That pixel through time, band ${data.bands[band]}`;
    const curves = data.probes.map((probe, index) => ({
      label: probe.label,
      xs: probe.dates.map((day) => Date.parse(day) / DAY),
      ys: probe.dates.map((_, day) => sample(probe, day, band)),
      dots: index === 2,
    }));
    chart("series", curves, "date", (day) => new Date(day * DAY).toISOString().slice(0, 10));
  }
}

function split() {
  element("before").style.clipPath = `inset(0 ${100 - element("split").value}% 0 0)`;
  element("divide").style.left = `${element("split").value}%`;
}

function nearest(places, at) {
  return places.reduce((best, place, index) => (Math.abs(place - at) < Math.abs(places[best] - at) ? index : best), 0);
}

element("stage").addEventListener("click", (event) => {
  const box = element("stage").getBoundingClientRect();
  row = nearest(data.rows, ((event.clientY - box.top) / box.height) * data.shape[0] - 0.5);
  column = nearest(data.columns, ((event.clientX - box.left) / box.width) * data.shape[1] - 0.5);
  draw();
});
element("view").addEventListener("input", draw);
element("date").addEventListener("input", draw);
element("split").addEventListener("input", split);
if (element("curves")) chart("curves", data.curves.map(([label, ys]) => ({ label, xs: bandAxis, ys })), bandTitle);
split();
draw();

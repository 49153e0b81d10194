// The controls hold the state, so that the page agrees with them when a browser restores their values.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const DAY = 864e5;
let patches, viewer;

const frame = () => data.frames[element("frame").selectedIndex];
const inColour = () => element("view").value === "colours";
const band = () => (inColour() ? data.colours.bands[0] : Number(element("view").value));
const under = () => patches.findLast((patch) => patch.holds(...viewer.pixel));
const valueOf = (layer, band) => under().value(layer, band, ...viewer.pixel);
const spectrum = (layer) => data.bands.map((_, band) => valueOf(layer, band));

function set(id, property, value) {
  element(id)[property] = value;
  update();
}

function alongBands(bands) {
  const known = data.bands.every((band) => band.wavelength);
  const xs = bands.map((band) => (known ? data.bands[band].wavelength : band + 1));
  const steps = xs.map((at, place) => at - xs[place - 1]);
  const sorted = steps.slice(1).sort((a, b) => a - b);
  const usual = sorted[sorted.length >> 1];
  return {
    xs,
    names: bands.map((band) => `Band ${data.bands[band].title}`),
    title: known ? "wavelength (nm)" : "band",
    // No line runs back where two detectors overlap, or crosses a part of a dense spectrum that has no bands.
    joins: (place) => steps[place] * usual > 0 && (data.bands.length <= 20 || steps[place] / usual < 3.5),
    chosen: Math.max(bands.indexOf(band()), 0),
    pick: (place) => set("view", "value", bands[place]),
  };
}

function alongDates() {
  const dates = [...new Set(data.histories.flatMap((history) => Object.keys(history.layers)))].sort();
  const away = (place) => data.frames.map(({ date }) => Math.abs(Date.parse(date) - Date.parse(dates[place])));
  return {
    xs: dates.map((date) => Date.parse(date) / DAY),
    names: dates,
    title: "date",
    format: (day) => new Date(day * DAY).toISOString().slice(0, 10),
    joins: () => true,
    chosen: dates.indexOf(frame().date),
    pick: (place) => set("frame", "selectedIndex", away(place).indexOf(Math.min(...away(place)))),
  };
}

// A layer has one colour in all charts.
function colourOf(layer, side) {
  const history = data.histories.findIndex(({ layers }) => Object.values(layers).includes(layer));
  return history < 0 ? side : history;
}

function describePixel() {
  const [patch, { left, right, labels, date }] = [under(), frame()];
  const [row, column] = viewer.pixel.map((at, axis) => at + data.origin[axis]);
  const some = patch.bands.length < data.bands.length ? `, in ${patch.bands.length} of the bands` : "";
  const mean = patch.block > 1 ? `: the mean of ${patch.block} × ${patch.block} pixels there` : "";
  element("pixel").textContent = `Column ${column}, row ${row}${date && `, on ${date}`}${mean}${some}`;
  const layers = [left, right].map((layer, side) => ({ layer, colour: colourOf(layer, side), label: labels[side] })).filter(({ layer }) => layer !== null);
  const values = layers.map(({ layer, label }) => `${label} ${number(valueOf(layer, band()))}`).join(", ");
  const answer = patch.bands.includes(band()) ? values : "held only in the parts";
  element("readout").textContent = `${column}, ${row}, band ${band() + 1}: ${answer}`;

  const along = alongBands(patch.bands);
  const held = (layer) => patch.bands.map((band) => valueOf(layer, band));
  const spectra = layers.map((curve) => ({ ...curve, values: held(curve.layer) }));
  element("spectra").hidden = data.bands.length < 2;
  element("gap").hidden = data.bands.length < 2 || !data.difference;
  if (!element("spectra").hidden) chart(element("spectra"), along, spectra, data.unit);
  if (!element("gap").hidden) {
    const values = spectra[0].values.map((value, place) => Number((value - spectra[1].values[place]).toPrecision(9)));
    chart(element("gap"), along, [{ label: data.difference, values, colour: 2 }], data.unit, 140);
  }
  if (data.histories.length) {
    const dates = alongDates();
    const curves = data.histories.map((history) => ({
      ...history,
      values: dates.names.map((day) => valueOf(history.layers[day] ?? null, band())),
    }));
    chart(element("series"), dates, curves, `band ${band() + 1}, ${data.unit}`);
  }
}

function picture(patch, layer) {
  const { low, high } = data.bands[band()];
  const { bands, lows, highs, gamma } = inColour() ? data.colours : { bands: [band()], lows: [low], highs: [high], gamma: 1 };
  const images = bands.map((band) => patch.image(layer, band));
  if (images.includes(null)) return null;
  return patch.painted((place) => {
    const shares = images.map((image, index) => (image(place) - lows[index]) / (highs[index] - lows[index]));
    if (shares.some(Number.isNaN)) return null;
    const levels = shares.map((share) => 255 * Math.max(share, 0) ** (1 / gamma));
    return [levels[0], levels[1] ?? levels[0], levels[2] ?? levels[0]];
  });
}

// The left layer less the right one, from blue through white to red, and the value at either end.
function differences({ left, right }) {
  const images = patches.map((patch) => {
    const [first, second] = [left, right].map((layer) => patch.image(layer, band()));
    return first && Float64Array.from({ length: patch.area }, (_, place) => first(place) - second(place));
  });
  const sizes = images.findLast((image) => image).filter((value) => value).map(Math.abs).sort();
  const reach = Number((sizes[Math.floor(0.99 * sizes.length)] ?? 1).toPrecision(2));
  const colour = (share) => (share > 0 ? [255 - 75 * share, 255 - 235 * share, 255 - 215 * share] : [255 + 225 * share, 255 + 165 * share, 255 + 85 * share]);
  const painted = (image) => (place) => (Number.isNaN(image[place]) ? null : colour(Math.min(Math.max(image[place] / reach, -1), 1)));
  return [patches.map((patch, index) => images[index] && patch.painted(painted(images[index]))), reach];
}

function legend(low, high, colours) {
  element("low").textContent = number(low, 4);
  element("high").textContent = number(high, 4);
  element("ramp").style.background = `linear-gradient(to right, ${colours})`;
}

function update() {
  const { left, right, labels } = frame();
  const difference = element("difference").checked;
  element("time").value = element("frame").selectedIndex;
  element("legend").hidden = inColour() && !difference;
  element("left").textContent = difference ? `${data.difference}, band ${band() + 1}` : labels[left === null ? 1 : 0];
  element("right").textContent = difference || left === null ? "" : labels[1];
  if (difference) {
    const [pictures, reach] = differences(frame());
    viewer.sides = [pictures];
    legend(-reach, reach, "#1e5aaa, #fff, #b41428");
  } else {
    viewer.sides = [left, right].filter((layer) => layer !== null).map((layer) => patches.map((patch) => picture(patch, layer)));
    legend(data.bands[band()].low, data.bands[band()].high, "#000, #fff");
  }
  const [{ block, bands }, parts] = [patches[0], patches.length > 1];
  element("held").textContent = [
    !parts ? "Every pixel is here, in every band." : "The numbered parts, where most changed, have every pixel and band.",
    parts && block > 1 && `Elsewhere are means of ${block} × ${block} pixels, which hide noise and fine detail.`,
    parts && !bands.includes(band()) && "This band is held only in the parts.",
    patches.at(-1).exact || `Values are rounded, in this band to ${number(patches.at(-1).steps[band()])}.`,
    "Gaps are purple.",
  ].filter((sentence) => typeof sentence === "string").join(" ");
  viewer.draw();
  describePixel();
  const curves = data.curves.map((curve) => ({ ...curve, values: curve.values.map((value) => value ?? NaN) }));
  if (curves.length) chart(element("curves"), alongBands(data.bands.map((_, band) => band)), curves, data.chart[1]);
}

const ready = Promise.all(data.patches.map(Patch.of)).then((unpacked) => {
  patches = unpacked;
  viewer = new Viewer(element("canvas"), element("divider"), patches, describePixel);
  for (const id of ["view", "difference", "frame"]) element(id).addEventListener("input", update);
  element("time").addEventListener("input", () => set("frame", "selectedIndex", element("time").value));
  element("in").addEventListener("click", () => viewer.zoomBy(2));
  element("out").addEventListener("click", () => viewer.zoomBy(0.5));
  [...element("places").children].forEach((button, index) =>
    button.addEventListener("click", () => {
      viewer.show(patches[index]);
      if (!patches[index].holds(...viewer.pixel)) viewer.pick(...viewer.centre);
    }),
  );
  for (const button of document.querySelectorAll("[data-band]")) {
    button.addEventListener("click", () => {
      set("view", "value", button.dataset.band);
      element("stage").scrollIntoView({ block: "nearest" });
    });
  }
  addEventListener("resize", update);
  addEventListener("pageshow", () => setTimeout(update)); // Chromium restores the controls after this event
  update();
});

// Two pictures of the scene on either side of a divider, with pan, zoom and a chosen pixel.
class Viewer {
  constructor(canvas, divider, patches, picked) {
    Object.assign(this, { canvas, divider, patches, picked, split: 0.5, sides: [], pointers: new Map() });
    this.show(patches[1] ?? patches[0]);
    this.choose(...this.centre);
    this.show(patches[0]);
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.travel = this.pointers.set(event.pointerId, this.at(event)).size > 1 ? Infinity : 0;
    });
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("pointerup", (event) => {
      if (this.pointers.delete(event.pointerId) && this.travel < 5) {
        this.pick(...this.inScene(this.at(event)));
        canvas.scrollIntoView({ block: "nearest" }); // the readout lies at its foot
      }
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), this.at(event));
    });
    canvas.addEventListener("keydown", (event) => this.press(event));
    divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
    divider.addEventListener("pointermove", (event) => {
      if (divider.hasPointerCapture(event.pointerId)) this.divide(this.at(event)[1] / canvas.clientWidth);
    });
    divider.addEventListener("keydown", ({ key }) => this.divide(this.split + ({ ArrowLeft: -0.02, ArrowRight: 0.02 }[key] ?? 0)));
  }

  // Places are [down, across]: on the canvas in its pixels, and in the scene in its.
  get size() {
    return [this.canvas.clientHeight, this.canvas.clientWidth];
  }

  at(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientY - box.top, event.clientX - box.left];
  }

  inScene(place) {
    return place.map((at, axis) => this.centre[axis] + (at - this.size[axis] / 2) / this.zoom);
  }

  onCanvas(place) {
    return place.map((at, axis) => (at - this.centre[axis]) * this.zoom + this.size[axis] / 2);
  }

  fitting({ top, left, bottom, right }) {
    return Math.min(this.size[0] / (bottom - top), this.size[1] / (right - left));
  }

  show(patch) {
    this.centre = [(patch.top + patch.bottom) / 2, (patch.left + patch.right) / 2];
    this.zoom = this.fitting(patch);
    this.draw();
  }

  zoomBy(factor, fixed = this.size.map((size) => size / 2)) {
    const [before, least] = [this.inScene(fixed), this.fitting(this.patches[0])];
    this.zoom = Math.min(Math.max(this.zoom * factor, least), Math.max(least, 64));
    this.pan(this.onCanvas(before).map((at, axis) => fixed[axis] - at));
  }

  pan(moved) {
    const ends = [this.patches[0].bottom, this.patches[0].right];
    this.centre = this.centre.map((at, axis) => Math.min(Math.max(at - moved[axis] / this.zoom, 0), ends[axis]));
    this.draw();
  }

  drag(event) {
    const [from, to] = [this.pointers.get(event.pointerId), this.at(event)];
    if (!from) return;
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    const other = [...this.pointers.values()].find((place) => place !== from);
    this.pointers.set(event.pointerId, to);
    this.travel += apart(from, to);
    if (other) this.zoomBy(apart(to, other) / (apart(from, other) || 1), other);
    else if (this.travel >= 5) this.pan([to[0] - from[0], to[1] - from[1]]);
  }

  press(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if ((!move && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (factor) return this.zoomBy(factor, this.onCanvas(this.pixel.map((at) => at + 0.5)));
    this.pick(...this.pixel.map((at, axis) => at + move[axis] * (event.shiftKey ? 10 : 1)));
    const place = this.onCanvas(this.pixel.map((at) => at + 0.5));
    this.pan(place.map((at, axis) => (at < 0 || at > this.size[axis] ? this.size[axis] / 2 - at : 0)));
  }

  choose(row, column) {
    const { bottom, right } = this.patches[0];
    this.pixel = [Math.min(Math.max(Math.floor(row), 0), bottom - 1), Math.min(Math.max(Math.floor(column), 0), right - 1)];
  }

  pick(row, column) {
    this.choose(row, column);
    this.draw();
    this.picked();
  }

  divide(split) {
    this.split = Math.min(Math.max(split, 0.01), 0.99);
    this.draw();
  }

  // `sides` has one or two lists, with a picture or null for each patch.
  draw() {
    const { canvas, divider, sides, patches } = this;
    if (!sides.length) return;
    const [height, width] = this.size;
    [canvas.height, canvas.width] = this.size.map((size) => Math.round(size * devicePixelRatio));
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / width, canvas.height / height);
    const box = (top, left, rows, columns) => [...this.onCanvas([top, left]).reverse(), columns * this.zoom, rows * this.zoom];
    const outline = ({ top, left, bottom, right }) => box(top, left, bottom - top, right - left);
    sides.forEach((pictures, side) => {
      const edge = sides.length > 1 ? Math.round(this.split * width) : width;
      pen.save();
      for (const area of [side ? [edge, 0, width, height] : [0, 0, edge, height], outline(patches[0])]) {
        pen.beginPath();
        pen.rect(...area);
        pen.clip();
      }
      pen.fillStyle = "#414a58";
      pen.fillRect(0, 0, width, height);
      patches.forEach(({ top, left, rows, columns, block }, index) => {
        pen.imageSmoothingEnabled = this.zoom * block * devicePixelRatio < 1;
        if (pictures[index]) pen.drawImage(pictures[index], ...box(top, left, rows * block, columns * block));
      });
      pen.restore();
    });
    pen.strokeStyle = pen.fillStyle = "#3fe0ff";
    pen.font = "bold 13px system-ui";
    patches.slice(1).forEach((patch, index) => {
      const [x, y, across, down] = outline(patch);
      pen.strokeRect(x, y, across, down);
      pen.fillText(index + 1, x + 3, y + 13);
    });
    const [y, x] = this.onCanvas(this.pixel.map((at) => at + 0.5));
    const reach = Math.max(this.zoom / 2 + 1, 5);
    [pen.strokeStyle, pen.lineWidth] = ["#ff3b30", 2];
    pen.strokeRect(x - reach, y - reach, 2 * reach, 2 * reach);
    divider.hidden = sides.length < 2;
    divider.style.left = `${100 * this.split}%`;
    divider.setAttribute("aria-valuenow", Math.round(100 * this.split));
  }
}


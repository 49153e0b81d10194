// A rectangle's values, as packing.py wrote them.
class Patch {
  static async of(packed) {
    const text = atob(packed.bytes);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Patch(packed, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  constructor({ window, block, bands, lows, steps, exact, predictors }, planes) {
    [this.top, this.left, this.bottom, this.right] = window;
    Object.assign(this, { block, bands, lows, steps, exact });
    this.rows = Math.ceil((this.bottom - this.top) / block);
    this.columns = Math.ceil((this.right - this.left) / block);
    const area = (this.area = this.rows * this.columns);
    const codes = (this.codes = new Uint16Array(planes.length / 2));
    for (let i = 0; i < codes.length; i++) {
      const folded = planes[i] | (planes[codes.length + i] << 8);
      codes[i] = (folded >> 1) ^ -(folded & 1);
    }
    const size = bands.length * area;
    predictors.forEach(([back, alongBands, alongColumns], layer) => {
      const [start, end] = [layer * size, (layer + 1) * size];
      if (alongColumns) for (let i = start; i < end; i++) if (i % this.columns) codes[i] += codes[i - 1];
      if (alongBands) for (let i = start + area; i < end; i++) codes[i] += codes[i - area];
      if (back) for (let i = start; i < end; i++) codes[i] += codes[i - back * size];
    });
  }

  holds(row, column) {
    return row >= this.top && row < this.bottom && column >= this.left && column < this.right;
  }

  // A function from a place in the patch to its value, NaN in a gap. Null if the patch lacks the layer or the band.
  image(layer, band) {
    const index = this.bands.indexOf(band);
    if (layer === null || index < 0) return null;
    const codes = this.codes.subarray((layer * this.bands.length + index) * this.area);
    const [low, step] = [this.lows[index], this.steps[index]];
    return (place) => (codes[place] ? low + (codes[place] - 1) * step : NaN);
  }

  value(layer, band, row, column) {
    const place = Math.floor((row - this.top) / this.block) * this.columns + Math.floor((column - this.left) / this.block);
    return this.image(layer, band)?.(place) ?? NaN;
  }

  // `colour` gives a place's red, green and blue, or null for a gap.
  painted(colour) {
    const canvas = Object.assign(document.createElement("canvas"), { width: this.columns, height: this.rows });
    const image = new ImageData(this.columns, this.rows);
    for (let place = 0; place < this.area; place++) {
      const [red, green, blue] = colour(place) ?? [96, 64, 96];
      image.data[4 * place] = red;
      image.data[4 * place + 1] = green;
      image.data[4 * place + 2] = blue;
      image.data[4 * place + 3] = 255;
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
}


// The tour's picture: mountains at sunset.
import { PICTURE, PICTURE_BYTES } from './terms.js';

type Colour = readonly [red: number, green: number, blue: number];

const ZENITH: Colour = [44, 38, 110];
const HAZE: Colour = [255, 150, 105];
const SUNLIGHT: Colour = [255, 244, 200];
/** From the farthest to the nearest. */
const RIDGES: Colour[] = [
  [205, 100, 120],
  [150, 70, 120],
  [95, 50, 110],
  [52, 36, 88],
  [22, 22, 52],
];
/** In heights of the picture, as are all lengths here. */
const SUN = { x: 2.2, y: 0.33, radius: 0.14 };

function crestOf(ridge: number, x: number): number {
  let y = 0.48 + 0.105 * ridge;
  for (let octave = 0; octave < 6; octave++)
    y += (0.06 / 2 ** octave) * Math.sin(2.6 * 2.17 ** octave * x + 2.4 * ridge * (octave + 1));
  return y;
}

export function paintPicture(): Uint8ClampedArray {
  const { width, height } = PICTURE;
  const pixels = new Uint8ClampedArray(PICTURE_BYTES);
  function blend(at: number, [red, green, blue]: Colour, share: number): void {
    const kept = 1 - share;
    pixels[at] = kept * (pixels[at] ?? 0) + share * red;
    pixels[at + 1] = kept * (pixels[at + 1] ?? 0) + share * green;
    pixels[at + 2] = kept * (pixels[at + 2] ?? 0) + share * blue;
  }

  for (let column = 0; column < width; column++) {
    const x = column / height;
    const crests = RIDGES.map((_, ridge) => crestOf(ridge, x));
    for (let row = 0; row < height; row++) {
      const y = row / height;
      const at = 3 * (row * width + column);
      let ridge = RIDGES.length - 1;
      while (y < (crests[ridge] ?? 0)) ridge--;
      blend(at, RIDGES[ridge] ?? ZENITH, 1);
      if (ridge >= 0) {
        blend(at, HAZE, 0.7 * (y - (crests[ridge] ?? 0)));
        continue;
      }
      const distance = Math.sqrt((x - SUN.x) ** 2 + (y - SUN.y) ** 2) / SUN.radius;
      blend(at, HAZE, Math.min(1, 1.9 * y));
      blend(at, SUNLIGHT, distance < 1 ? 1 : 0.6 / distance);
    }
  }
  return pixels;
}

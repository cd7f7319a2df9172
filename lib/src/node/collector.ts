// V8 frees young buffers only when small objects have filled its young generation. A download makes
// few of those, so its dead chunks would pile up until V8 marked the whole heap, every 25 MB or so.
// Small objects that die at once bring on the cheap collections in time.

/** Just short of the largest array that counts as small: 128 KiB, or half a chunk. */
const FILLER_ELEMENTS = 15_000;

/** The compiler would leave out an array that nothing holds. */
const held: { filler?: unknown[] } = {};

export function noteSpentChunk(): void {
  held.filler = new Array(FILLER_ELEMENTS);
}

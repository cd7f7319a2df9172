// Unlike `instanceof`, these also know an object from another realm. In a test's sandbox, what Node
// makes is foreign, and jsdom has its own URL and Blob.

export const kindOf = (value: unknown): string =>
  Object.prototype.toString.call(value).slice(8, -1);

export const isArrayBuffer = (value: unknown): value is ArrayBuffer =>
  kindOf(value) === 'ArrayBuffer';

export const isBlob = (value: unknown): value is Blob => ['Blob', 'File'].includes(kindOf(value));

export const isError = (value: unknown): value is Error =>
  value instanceof Error || kindOf(value) === 'Error';

export const isUrl = (value: unknown): value is URL => kindOf(value) === 'URL';

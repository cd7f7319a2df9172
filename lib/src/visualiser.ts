// The types of `mctiny/visualiser`, whose code is in web/src/visualiser.
import type { Progress } from './client/types.js';

export interface Visualiser {
  /** Pass it as the `onProgress` option. A new exchange replaces the one on show. */
  readonly onProgress: (progress: Progress) => void;
  /** Says that the exchange failed or was aborted, so that no packet stays in flight. */
  readonly stop: () => void;
  readonly unmount: () => void;
}

/** Appends a live picture of an exchange to `element`. Importing it needs no DOM; calling it does. */
export declare function mountVisualiser(element: Element): Visualiser;

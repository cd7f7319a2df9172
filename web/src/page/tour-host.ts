import { describeSteps } from 'mctiny';
import type { Host } from '../tour/scene.js';
import { converse, downloadPicture } from '../tour/visits.js';
import { control, hasControls, loadTourTarget } from './target.js';

/** The page is the tour's client itself, and `mctiny demo` runs the rig. */
export const tourHost: Host = {
  steps: () => describeSteps('hybrid'),
  hasRig: hasControls,
  order: (order) => control(`tour/${order}`),
  keyCheckOf: (ticket) => control(`tour/key-check/${ticket}`),
  converse: async (onProgress, signal) =>
    converse(await loadTourTarget(signal), onProgress, signal),
  download: async (onChunk, signal) =>
    downloadPicture(await loadTourTarget(signal), onChunk, signal),
};

import type { Progress } from 'mctiny';
import type { Host } from '../../../web/src/tour/scene.js';
import type { Events } from '../shared/api.js';
import { desktop } from './page.js';

let listener: ((update: Events['visit']) => void) | undefined;

desktop.on('visit', (update) => listener?.(update));

/** The tour makes one visit at a time. */
function visit<Result>(request: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
  const end = (): void => void desktop.endVisit();
  signal.addEventListener('abort', end);
  return request().finally(() => {
    signal.removeEventListener('abort', end);
  });
}

export const tourHost: Host = {
  steps: () => desktop.steps({ mode: 'hybrid' }),
  hasRig: () => Promise.resolve(true),
  order: desktop.orderRig,
  keyCheckOf: desktop.rigKeyCheck,
  converse(onProgress, signal) {
    listener = (update) => {
      onProgress(update as Progress);
    };
    return visit(desktop.converse, signal);
  },
  download(onChunk, signal) {
    listener = (update) => {
      onChunk(update as Uint8Array);
    };
    return visit(desktop.downloadPicture, signal);
  },
};

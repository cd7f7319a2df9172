// The WASM engine's reader of a file store. C says what to read, and seals it. Node's pool waits for
// the disk, so that the loop does not.
import { constants, open } from 'node:fs/promises';
import type { Service } from '../engine/service.js';
import { errorNumber } from '../node/wasm-files.js';
import { allocate, wipe } from '../shared/bytes.js';

async function readAt(path: string, offset: number, room: Uint8Array): Promise<number> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    return (await file.read(room, 0, room.length, offset)).bytesRead;
  } finally {
    await file.close();
  }
}

export class WasmDisk {
  #isReading = false;

  /** `onReplies` is called when some may be waiting. */
  constructor(
    private readonly service: Service,
    private readonly onReplies: () => void,
  ) {}

  async serve(): Promise<void> {
    if (this.#isReading) return;
    this.#isReading = true;
    for (let read; (read = this.service.nextRead());) {
      this.onReplies();
      const room = allocate(read.length);
      try {
        this.service.finishRead(room.subarray(0, await readAt(read.path, read.offset, room)));
      } catch (error) {
        this.service.finishRead(room.subarray(0, 0), errorNumber(error));
      }
      wipe(room);
    }
    this.#isReading = false;
    this.onReplies();
  }
}

// The tour's client. The page runs it itself, and the app in a process of its own.
import { connect, createClient, type Progress, type ServerKey } from 'mctiny';
import { MESSAGE, TOUR_DELAY_MS, PICTURE } from '../../../lib/src/demo/terms.js';
import { formatHex } from '../format.js';

/** Longer than a stop waits for its presenter. */
const TIMEOUT_MS = 5 * 60_000;

export interface Destination {
  address: string;
  serverKey: ServerKey;
}

/** None of it is secret. */
export interface Conversation {
  keyCheck: string;
  ticket: string;
  /** The server's echo of the message. */
  reply: string;
}

/** One exchange, and one message. */
export async function converse(
  { address, serverKey }: Destination,
  onProgress: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<Conversation> {
  const session = await connect(address, {
    serverKey,
    impairment: { delayMs: TOUR_DELAY_MS },
    timeoutMs: TIMEOUT_MS,
    captureDatagrams: true,
    onProgress,
    signal,
  });
  try {
    return {
      keyCheck: formatHex(session.exportKey('key check', 8)),
      ticket: formatHex(session.ticket),
      reply: new TextDecoder().decode(await session.request(MESSAGE, { signal })),
    };
  } finally {
    session.close();
  }
}

/** Resolves only once the whole picture has been handed over, in checked chunks. */
export async function downloadPicture(
  { address, serverKey }: Destination,
  onChunk: (chunk: Uint8Array) => void,
  signal: AbortSignal,
): Promise<void> {
  const client = createClient(address, { serverKey, signal, timeoutMs: TIMEOUT_MS });
  try {
    const { ok, body } = await client.download(`/${PICTURE.name}`);
    if (!ok || !body) throw new Error('The server does not have the picture.');
    const reader = body.getReader();
    for (let part = await reader.read(); !part.done; part = await reader.read())
      onChunk(part.value);
  } finally {
    client.close();
  }
}

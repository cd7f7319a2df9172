// Datagrams on a relay's byte stream: each follows its two-byte length. See docs/relay.md.
import { concatenate, type Bytes } from '../bytes.js';

const HEADER_BYTES = 2;
const ERROR_FLAG = 0x8000;

export interface RelayError {
  code: string;
  message: string;
}

export function frame(datagrams: readonly Uint8Array[]): Bytes {
  const frames = new Uint8Array(
    datagrams.reduce((sum, { length }) => sum + HEADER_BYTES + length, 0),
  );
  let at = 0;
  for (const datagram of datagrams) {
    frames[at++] = datagram.length >> 8;
    frames[at++] = datagram.length;
    frames.set(datagram, at);
    at += datagram.length;
  }
  return frames;
}

function parseError(body: Uint8Array): RelayError {
  try {
    const { code, message } = JSON.parse(new TextDecoder().decode(body)) as Record<string, unknown>;
    if (typeof code === 'string' && typeof message === 'string') {
      // The text comes from the network, and may end up in a terminal.
      const printable = (text: string): string => text.replace(/\p{C}/gu, ' ').slice(0, 300);
      return { code: printable(code), message: printable(message) };
    }
  } catch {
    // Falls through to the error below.
  }
  return { code: 'malformed', message: 'it sent something that is not a frame' };
}

/** Returns a function that takes the stream in chunks of any size. */
export function frameReader(
  onDatagram: (datagram: Uint8Array) => void,
  onError: (error: RelayError) => void,
): (chunk: Uint8Array) => void {
  let rest: Uint8Array = new Uint8Array();
  return (chunk) => {
    rest = rest.length > 0 ? concatenate([rest, chunk]) : chunk;
    while (rest.length >= HEADER_BYTES) {
      const header = ((rest[0] ?? 0) << 8) | (rest[1] ?? 0);
      const end = HEADER_BYTES + (header & ~ERROR_FLAG);
      if (rest.length < end) return;
      const body = rest.subarray(HEADER_BYTES, end);
      rest = rest.subarray(end);
      if (header & ERROR_FLAG) onError(parseError(body));
      else if (body.length > 0) onDatagram(body);
    }
  };
}

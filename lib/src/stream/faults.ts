// Why a stream did not open, or did not end cleanly.
import type { Fault } from '../engine/stream.js';
import { type ErrorCode, McTinyError } from '../shared/errors.js';

/** The faults that travel, and one that each end finds by itself. */
export type Reason = Fault | 'CARRIER_LOST';

/** A cause with a code has that code whenever it comes. `STREAM_REFUSED` means that no handler ran. */
const CAUSES: Record<Reason, [clause: string, code?: ErrorCode]> = {
  ABORTED: ['the other end aborted it'],
  CARRIER_LOST: ['its connection was lost, and no other could be made'],
  CLOSING: ['the server is shutting down'],
  DAMAGED: ['a frame was damaged or forged, or the other end does not speak this protocol'],
  DISPLACED: ["while it had no connection, a new stream took its place under the server's limits"],
  HANDLER_FAILED: ["the server's onStream or clients function failed"],
  KEYS_REPLACED: ['the server has reseeded its cookie keys, or retired its identity'],
  LOOKUPS_BUSY: ["the server's clients function reached its limit of 256 pending calls"],
  MAX_BUFFERED_BYTES: ['the server reached maxBufferedBytes, and this stream was holding it up'],
  MAX_PENDING_STREAMS: ['the server reached maxPendingStreams', 'STREAM_REFUSED'],
  MAX_STREAMS: ['the server reached maxStreams', 'STREAM_REFUSED'],
  MAX_STREAMS_PER_CLIENT: [
    "this client reached the server's maxStreamsPerClient",
    'STREAM_REFUSED',
  ],
  NOT_AUTHORIZED: ["the server's clients do not include this client", 'NOT_AUTHORIZED'],
  NOT_HYBRID: ['the server requires hybrid mode'],
  OPENING_TIMEOUT: ["the opening took longer than the server's limit of 10 s", 'STREAM_REFUSED'],
  SERVICE_FORBIDDEN: ['the server does not let this client use that service', 'NOT_AUTHORIZED'],
  SERVICE_UNAVAILABLE: [
    "the server cannot reach that service's target, or nobody offers it now",
    'STREAM_REFUSED',
  ],
  UNKNOWN_SERVICE: ['the server has no such service, or needs one to be named', 'STREAM_REFUSED'],
  UNKNOWN_STREAM: ['the server no longer holds it, or another process answered'],
  UNKNOWN_TICKET: [
    'the session has expired, or the server has lost its cookie keys. Connect again',
  ],
  UNKNOWN_VERSION: ['the server does not know this version of streams'],
};

/** No reattachment can succeed after these. Any other may be a busy server, or a captive portal. */
export const REFUSALS_THAT_END: readonly Fault[] = [
  'UNKNOWN_STREAM',
  'MAX_BUFFERED_BYTES',
  'KEYS_REPLACED',
  'DISPLACED',
];

export function refusalError(reason: Reason, destination: string): McTinyError {
  const [clause, code = 'STREAM_REFUSED'] = CAUSES[reason];
  return new McTinyError(code, `Cannot open a stream to ${destination}: ${clause}.`, { reason });
}

export function resetError(reason: Reason): McTinyError {
  const [clause, code = 'STREAM_RESET'] = CAUSES[reason];
  return new McTinyError(code, `The stream was reset: ${clause}.`, { reason });
}

// What the demos' windows and the processes behind them agree on. Nothing here needs Node.

export const LOOPBACK = '127.0.0.1';
/** How often each server reports its memory. */
export const READING_MS = 200;

/** A Classic McEliece public key, of McTiny's parameters. */
export const KEY_BYTES = 1_047_319;
/** The most that the conventional server holds in unfinished keys. Only bytes that have arrived count. */
export const CAP_BYTES = 12e6;
export const IDLE_SECONDS = 60;
/** Sent in place of the key's hash to a client whose bytes do not fit. */
export const FULL = 'full';

/** Added to each of the tour's round trips, so that an exchange can be watched. */
export const TOUR_DELAY_MS = 400;
/** What the tour's client says, and what its eavesdropper looks for. */
export const MESSAGE = 'Meet me at the old bridge at noon.';
/** Rows of red, green and blue bytes, so that any beginning of the file can be drawn. */
export const PICTURE = { name: 'picture.rgb', width: 1920, height: 576 };
export const PICTURE_BYTES = 3 * PICTURE.width * PICTURE.height;

/** `reset` undoes the others. A pause cuts the network halfway through, until the next `kill`. */
export const ORDERS = [
  'read',
  'reset',
  'crowd',
  'pause-exchange',
  'pause-download',
  'kill',
] as const;

export type Order = (typeof ORDERS)[number];

/** From the server's own status lines. */
export interface ServerReading {
  /** Absent while it is down. */
  pid?: number | undefined;
  residentBytes: number;
  answered: number;
}

export interface CrowdReading {
  /** Clients that sent both servers the start of a key. */
  clients: number;
  /** By the conventional server's own count. */
  heldBytes: number;
  turnedAway: number;
  /** Of the McTiny server's whole process. */
  grownBytes: number;
  /** Which servers then served an honest client. */
  served?: { conventional: boolean; mctiny: boolean };
  failure?: string;
}

/** What passed between client and server since the last reset. */
export interface Overheard {
  packets: number;
  sawMessage: boolean;
  /** In hex. */
  lastQuery: string;
}

export interface RigState {
  server: ServerReading;
  overheard: Overheard;
  paused: boolean;
  crowd?: CrowdReading | undefined;
}

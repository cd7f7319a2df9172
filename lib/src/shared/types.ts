// The public types that the client and the server share with the layers below them.

/** `'hybrid'` adds ML-KEM-768 and X25519; `'mceliece'` is the paper's exchange, exactly. */
export type Mode = 'hybrid' | 'mceliece';

/** Which build of the C core runs: the Node-API addon or WebAssembly. */
export type EngineName = 'native' | 'wasm';

export type TransportName = 'udp' | 'webtransport' | 'websocket';

/** One query and its reply. */
export interface Step {
  kind:
    | 'hello'
    | 'block'
    | 'piece'
    | 'final'
    | 'mlkem-key'
    | 'mlkem-one-time'
    | 'mlkem-static'
    | 'client-open'
    | 'client-upload';
  /** The paper's phase, 0 to 3. */
  phase: number;
  /** Among the steps of its kind. Block `i` is in row `i / 8` and column `i % 8`. */
  index: number;
  query: PacketLayout;
  reply: PacketLayout;
}

export interface PacketLayout {
  bytes: number;
  /** The last two bytes of the nonce. */
  tag: [number, number];
  fields: { name: string; bytes: number; encrypted: boolean }[];
}

/** Derives an independent key, 32 bytes by default, for each pair of label and length. */
export type ExportKey = (label: string | Uint8Array, length?: number) => Uint8Array;

/** Makes the real datagrams late or lost, for demonstrations and tests. */
export interface Impairment {
  /** Added to the round trip, half in each direction. */
  delayMs?: number;
  /** The chance, from 0 to 1, that a datagram is dropped, in each direction. */
  loss?: number;
}

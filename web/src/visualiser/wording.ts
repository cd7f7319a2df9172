// What the visualiser calls things, and how the blocks are arranged.
import type { Step } from '../../../lib/src/types.js';
import type { PacketState } from './run.js';

export const BLOCKS_PER_ROW = 8;

export const STATE_NAMES: Record<PacketState, string> = {
  waiting: 'waiting',
  sent: 'in flight',
  resent: 'resent',
  answered: 'answered',
  recovered: 'answered after a resend',
};

export const PHASES = [
  {
    title: 'Hello',
    sentence:
      'The client encrypts a transport key to the server’s long-term key, and gets a cookie.',
  },
  {
    title: 'Blocks',
    sentence:
      'The server multiplies each block by its secret error, seals the result and forgets it.',
  },
  {
    title: 'Pieces',
    sentence: 'The client returns 56 sealed results at a time. The server adds them into a piece.',
  },
  {
    title: 'Finish',
    sentence: 'The 17 pieces form a ciphertext. The server confirms it, and both hold the key.',
  },
];

export const PACKET_NOTES: Record<Step['kind'], string> = {
  hello:
    'Cookie C0 is the server’s whole memory of this client, sealed so that only the server can read it. The client carries it in every later query.',
  block:
    'The server recovers its secret error from cookie C0, and multiplies the block by it. The 13 bits that result go back inside the block cookie.',
  piece:
    'The server opens the cookies of 7 rows of blocks, adds them up with a part of its error, and returns 91 bits of the ciphertext.',
  // Its fields fill the panel, and its phase's sentence says it all.
  final: '',
  'mlkem-key':
    'Fetches half of a one-time ML-KEM key, which the server derives from cookie C0. The padding keeps the query as large as its reply.',
  'mlkem-one-time':
    'This secret keeps the session confidential even if McEliece is broken. The server hands it back in a cookie, and forgets it.',
  'mlkem-static':
    'A secret for the server’s long-term ML-KEM key. It authenticates the server even if McEliece is broken.',
};

export function stepName({ kind, index }: Step): string {
  switch (kind) {
    case 'hello':
      return 'Hello';
    case 'block':
      return `Block ${Math.floor(index / BLOCKS_PER_ROW)}, ${index % BLOCKS_PER_ROW}`;
    case 'piece':
      return `Piece ${index}`;
    case 'final':
      return 'Finish';
    case 'mlkem-key':
      return `ML-KEM key, half ${index + 1}`;
    case 'mlkem-one-time':
      return 'One-time ML-KEM ciphertext';
    case 'mlkem-static':
      return 'Static ML-KEM ciphertext';
  }
}

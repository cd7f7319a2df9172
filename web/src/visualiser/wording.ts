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

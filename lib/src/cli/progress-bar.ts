import type { Progress } from '../client/types.js';

const WIDTH = 32;

/** Redraws one line on a terminal. Elsewhere it prints only the finished bar. */
export function progressBar(stream: NodeJS.WriteStream): (progress: Progress) => void {
  return ({ answered, total, keyReady }) => {
    const done = answered === total;
    if (!stream.isTTY && !done) return;
    const bar = '#'.repeat(Math.floor((WIDTH * answered) / total)).padEnd(WIDTH, '-');
    const line = `[${bar}] ${answered}/${total} packets${keyReady ? '' : ', making a key'}`;
    stream.write((stream.isTTY ? `\r\x1b[K${line}` : line) + (done ? '\n' : ''));
  };
}

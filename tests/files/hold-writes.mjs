// For `node --import`: a process's second write through a FileHandle says "held", and waits for
// the end of standard input or for SIGINT.
import { open } from 'node:fs/promises';

const sample = await open(process.execPath);
const prototype = Object.getPrototypeOf(sample);
await sample.close();

const { write } = prototype;
let writes = 0;
prototype.write = async function (...args) {
  if (++writes === 2) {
    await new Promise((release) => {
      process.once('SIGINT', release).stdin.once('end', release).resume();
      console.log('held');
    });
    process.stdin.destroy();
  }
  return write.apply(this, args);
};

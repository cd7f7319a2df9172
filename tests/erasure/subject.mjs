// A process whose memory is searched. It runs with preload.c.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { binary, temporaryFolder } from '../support/programs.mjs';
import { eventually } from './search.mjs';

/** Offsets in `struct controls`. */
const AT = { extraMinutes: 0, holdAtExit: 1, holdAtWipe: 2, held: 3, watched: 4, end: 20 };
const SEED_BYTES = 32;

export class Subject {
  #controls = join(temporaryFolder(), 'controls');
  #seeds = `${this.#controls}-seeds`;
  #minutes = 0;
  #withRegisters;
  #child;
  #lines;

  /** It is killed when the test `t` ends. */
  constructor(t, program, args, { holdAtExit = false, withRegisters = true } = {}) {
    this.#withRegisters = withRegisters;
    writeFileSync(this.#controls, Buffer.alloc(AT.end));
    writeFileSync(this.#seeds, '');
    this.#set(AT.holdAtExit, [Number(holdAtExit)]);
    const env = {
      ...process.env,
      LD_PRELOAD: binary('erasure-preload.so'),
      ERASURE_CONTROLS: this.#controls,
      ERASURE_SEEDS: this.#seeds,
    };
    this.#child = spawn(program, args, { env });
    this.#lines = createInterface(this.#child.stdout)[Symbol.asyncIterator]();
    this.stderr = '';
    this.#child.stderr.on('data', (text) => (this.stderr += text));
    const closed = once(this.#child, 'close');
    t.after(() => (this.#child.kill('SIGKILL'), closed));
  }

  /** Runs node-subject.mjs. Neither JavaScript nor WASM can clear a register. */
  static inNode(t, engine) {
    const script = fileURLToPath(new URL('node-subject.mjs', import.meta.url));
    return new Subject(t, process.execPath, [script], { withRegisters: engine !== 'wasm' });
  }

  async nextLine() {
    const { value, done } = await this.#lines.next();
    assert.ok(!done, `the process ended early: ${this.stderr}`);
    return JSON.parse(value);
  }

  /** Runs a command of node-subject.mjs. */
  ask(command, options = {}) {
    this.#child.stdin.write(`${JSON.stringify({ command, options })}\n`);
    return this.nextLine();
  }

  /** What it has drawn from the random source so far. */
  get seeds() {
    const log = readFileSync(this.#seeds);
    return Array.from({ length: log.length / SEED_BYTES }, (_, i) =>
      log.subarray(i * SEED_BYTES, (i + 1) * SEED_BYTES),
    );
  }

  skipMinutes(minutes) {
    this.#set(AT.extraMinutes, [(this.#minutes += minutes)]);
  }

  held(expected = true) {
    return eventually(() => {
      assert.equal(readFileSync(this.#controls)[AT.held], Number(expected), this.stderr);
    });
  }

  /** The memory at the moment before `secret` is wiped, which `provoke` must bring about. */
  async memoryBeforeWiping(secret, provoke) {
    const inverted = [...secret.subarray(0, AT.end - AT.watched)].map((byte) => byte ^ 0xff);
    this.#set(AT.watched, inverted);
    this.#set(AT.holdAtWipe, [1]);
    provoke();
    await this.held();
    const memory = await this.memory();
    this.#set(AT.holdAtWipe, [0]);
    await this.held(false);
    return memory;
  }

  async memory() {
    const { stdout } = await promisify(execFile)(binary('erasure-snapshot'), [this.#child.pid], {
      encoding: 'buffer',
      maxBuffer: 2 ** 30,
    });
    const places = [];
    for (let at = 0; at < stdout.length;) {
      const start = stdout.indexOf('\n', at) + 1;
      const [, length, name] = /(\d+) (.*)/.exec(stdout.toString('utf8', at, start));
      at = start + Number(length);
      places.push({ name, bytes: stdout.subarray(start, at) });
    }
    return places.filter(({ name }) => this.#withRegisters || name !== 'registers');
  }

  #set(offset, bytes) {
    const file = openSync(this.#controls, 'r+');
    writeSync(file, Buffer.from(bytes), 0, bytes.length, offset);
    closeSync(file);
  }
}

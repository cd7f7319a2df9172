// Past runs: their summaries in history.json, and each one's packets in traces/.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { PacketEvent } from 'mctiny';
import * as z from 'zod';
import { type Emit, INTERVENTIONS, type Run, type Trace } from '../shared/api.js';
import { errorMessage } from '../../../web/src/format.js';
import { VersionedFile, writeAtomically } from './files.js';
import { clientKey, engine, fingerprint, id, mode } from './schemas.js';
import { stepsOf } from './steps.js';

const MAX_RUNS = 100;

const stats = z.object({
  packetsSent: z.number(),
  packetsReceived: z.number(),
  bytesSent: z.number(),
  bytesReceived: z.number(),
  retransmissions: z.number(),
  keygenMs: z.number(),
  exchangeMs: z.number(),
  totalMs: z.number(),
  engine,
  transport: z.enum(['udp', 'webtransport', 'websocket']),
});

export const runSchema = z.object({
  id,
  startedAt: z.iso.datetime(),
  server: z.object({ name: z.string(), address: z.string(), fingerprint }),
  engine,
  mode,
  delayMs: z.number(),
  loss: z.number(),
  clientKey,
  interventions: z.array(z.object({ action: z.enum(INTERVENTIONS), atMs: z.number() })),
  outcome: z.discriminatedUnion('state', [
    z.object({
      state: z.literal('done'),
      stats,
      ticket: z.hex().optional(),
      keyCheck: z.string(),
      serverKeyCheck: z.string().optional(),
      client: z.object({ fingerprint, name: z.string().optional() }).optional(),
    }),
    z.object({ state: z.literal('error'), message: z.string() }),
    z.object({ state: z.literal('cancelled') }),
  ]),
  conventional: z
    .object({ state: z.enum(['sending', 'complete', 'refused', 'lost']), sentBytes: z.number() })
    .optional(),
});

const historySchema = z.object({ version: z.literal(1), runs: z.array(runSchema) });

export const packetsSchema = z.object({
  version: z.literal(1),
  events: z.array(
    z.object({
      type: z.enum(['sent', 'resent', 'answered']),
      step: z.int().nonnegative(),
      bytes: z.number(),
      atMs: z.number(),
      roundTripMs: z.number().optional(),
    }),
  ),
});

export class History {
  readonly #file: VersionedFile<{ version: 1; runs: Run[] }>;
  #runs: Run[];

  constructor(
    private readonly folder: string,
    private readonly emit: Emit,
  ) {
    const empty = { version: 1 as const, runs: [] as Run[] };
    this.#file = new VersionedFile(join(folder, 'history.json'), historySchema, empty, (notice) => {
      emit('notice', notice);
    });
    this.#runs = this.#file.read().runs;
  }

  /** Newest first. */
  get all(): Run[] {
    return this.#runs;
  }

  /** A full disk costs the record, but does not turn a good exchange into a failure. */
  add(newest: Run, events: PacketEvent[]): void {
    try {
      this.#change((runs) => {
        writeAtomically(this.#pathOf(newest), JSON.stringify({ version: 1, events }));
        return [newest, ...runs].slice(0, MAX_RUNS);
      });
    } catch (error) {
      this.emit('notice', `The run was not added to the history. ${errorMessage(error)}`);
    }
  }

  clear(): void {
    this.#change(() => []);
  }

  async traceOf(runId: string): Promise<Trace> {
    const found = this.#runs.find((each) => each.id === runId);
    if (!found) throw new Error('That run is no longer in the history.');
    const path = this.#pathOf(found);
    const steps = await stepsOf(found);
    try {
      const { events } = packetsSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
      return { run: found, steps, events };
    } catch (cause) {
      throw new Error(`That run's packets, in ${path}, are missing or damaged.`, { cause });
    }
  }

  #pathOf(each: Run): string {
    return join(this.folder, 'traces', `${each.id}.json`);
  }

  #change(change: (runs: Run[]) => Run[]): void {
    let before: Run[] = [];
    this.#runs = this.#file.update((content) => {
      before = content.runs;
      return { ...content, runs: change(before) };
    }).runs;
    this.emit('runs', this.#runs);
    for (const old of before) {
      if (!this.#runs.includes(old)) rmSync(this.#pathOf(old), { force: true });
    }
  }
}

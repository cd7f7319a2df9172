// Exported traces hold sizes and times, never a packet's content or a ticket.
import { readFile, stat } from 'node:fs/promises';
import * as z from 'zod';
import type { Trace, TraceFormat } from '../shared/api.js';
import { packetsSchema, runSchema } from './history.js';
import { stepsOf } from './steps.js';

/** A run with heavy loss takes about one megabyte. */
const MAX_TRACE_BYTES = 10e6;

const exportedSchema = packetsSchema.extend({ format: z.literal('mctiny-trace'), run: runSchema });

const COLUMNS = ['atMs', 'type', 'step', 'phase', 'kind', 'index', 'bytes', 'roundTripMs'] as const;

type Row = Record<(typeof COLUMNS)[number], string | number | undefined>;

const toMicrosecond = (ms: number): number => Math.round(ms * 1000) / 1000;

function rowsOf({ steps, events }: Trace): Row[] {
  return events.map(({ atMs, type, step, bytes, roundTripMs }) => ({
    atMs: toMicrosecond(atMs),
    type,
    step,
    phase: steps[step]?.phase,
    kind: steps[step]?.kind,
    index: steps[step]?.index,
    bytes,
    roundTripMs: roundTripMs && toMicrosecond(roundTripMs),
  }));
}

export async function readExportedTrace(path: string): Promise<Trace> {
  const { size } = await stat(path);
  const bytes = size <= MAX_TRACE_BYTES ? await readFile(path) : Buffer.of();
  try {
    // The decoder drops the byte order mark that an editor may have added.
    const { run, events } = exportedSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
    return { run, events, steps: await stepsOf(run) };
  } catch (cause) {
    throw new Error(`${path} is not a trace as “Export JSON” writes it, or is damaged.`, { cause });
  }
}

export function formatTrace(trace: Trace, format: TraceFormat): string {
  const events = rowsOf(trace);
  if (format === 'json') {
    const run = { ...trace.run, outcome: { ...trace.run.outcome, ticket: undefined } };
    const content = { format: 'mctiny-trace', version: 1, run, events };
    return `${JSON.stringify(content, null, 2)}\n`;
  }
  // Only numbers and fixed words, so nothing needs quoting and nothing can be a formula.
  const lines = [COLUMNS, ...events.map((row) => COLUMNS.map((column) => row[column]))];
  return lines.map((cells) => `${cells.join(',')}\r\n`).join('');
}

// A daemon's lines, as text or JSON. It must outlive whoever reads them, and never wait for them.
import type { ServerEvent } from '../server/types.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { printableJson } from '../shared/printable.js';
import { ignore } from '../shared/waiting.js';

/** Clients decide how often things fail, so a problem is told once in this time. */
const REPEAT_MS = 1000;
const MOST_PROBLEMS = 20;
const MAX_BACKLOG_BYTES = 2 ** 20;

type Fields = Record<string, string | number | undefined>;

/** Names come from files and from other machines, and must not forge a line or steer a terminal. */
function asText(fields: Fields): string[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    return `${name}=${/^[\w.:/-]+$/.test(String(value)) ? value : printableJson(value)}`;
  });
}

export class Log {
  readonly #problems = new Set<string>();
  #problemsSince = -Infinity;
  #lostLines = 0;

  constructor(private readonly json: boolean) {
    for (const stream of [process.stdout, process.stderr]) stream.on('error', ignore);
  }

  /** On standard output, for whoever started the command. */
  announce(fields: Fields, sentence: string): void {
    if (process.stdout.writableLength < MAX_BACKLOG_BYTES)
      process.stdout.write(`${this.json ? JSON.stringify(fields) : sentence}\n`);
  }

  write(event: string, fields: Fields = {}): void {
    if (process.stderr.writableLength >= MAX_BACKLOG_BYTES) {
      this.#lostLines++;
      return;
    }
    const count = this.#lostLines;
    this.#lostLines = 0;
    if (count > 0) this.write('omitted', { count });
    const time = new Date().toISOString();
    const line = this.json
      ? printableJson({ time, event, ...fields })
      : [time, event, ...asText(fields)].join(' ');
    process.stderr.write(`${line}\n`);
  }

  readonly audit = ({ type, via, client, ...rest }: ServerEvent): void => {
    this.write(type, { via, client: client?.name, fingerprint: client?.fingerprint, ...rest });
  };

  readonly problem = (error: unknown, service = ''): void => {
    // The other end hung up, or this command is stopping.
    if (error instanceof McTinyError && (error.reason === 'ABORTED' || error.code === 'CLOSED'))
      return;
    if (performance.now() - this.#problemsSince >= REPEAT_MS) {
      this.#problemsSince = performance.now();
      this.#problems.clear();
    }
    const message = messageOf(error);
    const key = `${service} ${message}`;
    if (this.#problems.has(key) || this.#problems.size >= MOST_PROBLEMS) return;
    this.#problems.add(key);
    const reason = error instanceof McTinyError ? error.reason : undefined;
    this.write('error', { service: service || undefined, reason, message });
  };
}

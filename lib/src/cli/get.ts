import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Client, createClient } from '../index.js';
import { codeOf } from '../server/files/disk.js';
import { clauseOf } from '../shared/errors.js';
import { printable } from '../shared/printable.js';
import { type Command, counted, parse, stopSignal, UsageError } from './command.js';
import { readTarget, TARGET_OPTIONS } from './connect.js';
import { type Destination, destinationFor } from './destination.js';
import { hashOf, openPlainly, PartialFile } from './partial-file.js';
import { TransferMeter } from './transfer-meter.js';

const OPTIONS = {
  ...TARGET_OPTIONS,
  path: { type: 'string' },
  output: { type: 'string' },
} as const;

const WRONG_HASH = 'What arrived does not have the SHA-256 that the server gave for it.';

interface Body {
  hash: string;
  length: number;
  chunks: AsyncIterable<Uint8Array> | Uint8Array[];
}

function bodyOf({ status, headers, body }: Response, path: string): Body {
  if (status === 404) {
    const hint = path.endsWith('/') ? '' : " A folder's path ends in a slash.";
    throw new Error(`The server has no ${path}.${hint}`);
  }
  const hash = /^"([0-9a-f]{64})"$/.exec(headers.get('etag') ?? '')?.[1];
  if (!hash || ![200, 206].includes(status)) throw new Error(`The server's status is ${status}.`);
  const chunks = (body as AsyncIterable<Uint8Array> | null) ?? [];
  return { hash, length: Number(headers.get('content-length')), chunks };
}

async function* harmlessText(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let last = '\n';
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    last = text.at(-1) ?? last;
    yield text.replaceAll('\r\n', '\n').replace(/[^\n\t]+/g, printable);
  }
  yield decoder.decode() + (last === '\n' ? '' : '\n');
}

async function print(client: Client, path: string): Promise<void> {
  const { hash, length, chunks } = bodyOf(await client.download(path), path);
  const { isTTY } = process.stdout;
  const meter = isTTY ? undefined : new TransferMeter(0, length);
  async function* checked(): AsyncGenerator<Uint8Array> {
    const actual = createHash('sha256');
    for await (const chunk of chunks) {
      actual.update(chunk);
      meter?.add(chunk.length);
      yield chunk;
    }
    if (actual.digest('hex') !== hash) throw new Error(WRONG_HASH);
  }
  await pipeline(isTTY ? harmlessText(checked()) : checked(), process.stdout);
}

/** Resolves to how many bytes it did not have to fetch, once `partial` is whole. */
async function complete(
  partial: PartialFile,
  client: Client,
  path: string,
  signal: AbortSignal,
): Promise<number> {
  // One byte back, so that a file which lacks nothing has a range to ask for.
  const offset = Math.max(partial.length - 1, 0);
  const range = { Range: `bytes=${offset}-`, 'If-Range': `"${partial.version}"` };
  const response = await client.download(path, { headers: offset > 0 ? range : {}, signal });
  const start = response.status === 200 ? 0 : offset;
  if (response.status !== 416) {
    const { hash, length, chunks } = bodyOf(response, path);
    await partial.continueAt(start, hash);
    const meter = new TransferMeter(start, start + length);
    for await (const chunk of chunks) {
      await partial.append(chunk);
      meter.add(chunk.length);
    }
    TransferMeter.say('Checking the hash');
    if (await partial.isWhole(signal)) return start;
  }
  await partial.continueAt(0, partial.version);
  if (start === 0) throw new Error(WRONG_HASH);
  TransferMeter.say('');
  console.error('The part that was fetched earlier is damaged. Starting again.');
  return complete(partial, client, path, signal);
}

async function holds(path: string, hash: string, signal: AbortSignal): Promise<boolean> {
  const file = await openPlainly(path, constants.O_RDONLY).catch(() => undefined);
  try {
    return !!file && (await file.stat()).isFile() && (await hashOf(file, signal)) === hash;
  } finally {
    await file?.close();
  }
}

async function save(
  client: Client,
  path: string,
  { path: target, mayReplace, mode }: Destination,
): Promise<string> {
  const signal = stopSignal();
  const partial = await PartialFile.open(dirname(target), path.normalize('NFC'), mode);
  try {
    const resumed = await complete(partial, client, path, signal);
    const size = counted(partial.length, 'byte');
    if (mayReplace) await partial.replace(target);
    // Another `get` may have finished the same file meanwhile.
    else if (!(await partial.create(target)) && !(await holds(target, partial.version, signal)))
      throw new Error(`${target} has appeared meanwhile. Choose a name with --output.`);
    await partial.close(false);
    const note = resumed > 0 ? `, resumed at ${resumed.toLocaleString('en')}` : '';
    return `Saved ${target}: ${size}${note}, SHA-256 ${partial.version}`;
  } catch (cause) {
    await partial.close();
    const isFull = ['ENOSPC', 'EDQUOT'].includes(codeOf(cause) ?? '');
    const problem = signal.aborted ? 'Stopped' : isFull ? 'The disk is full' : clauseOf(cause);
    const kept = ` The next get resumes from ${partial.path}.`;
    // eslint-disable-next-line preserve-caught-error -- a cause would be shown in place of this
    throw new Error(`${problem}.${partial.length > 0 ? kept : ''}`);
  }
}

export const get: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Fetch a published file from a server, or from all its replicas at once',
  options: [
    '--path PATH          the file, such as /app.tar.gz; a path that ends in / prints a listing',
    "--output FILE        where to put it, or - for standard output; default: the file's own name",
    '--fingerprint HEX    KEY must have it; a KEY that is a URL needs it',
    '--fallback-key FILE  trust this key too, if the server lacks KEY',
    '--client-key FILE    prove this key, made by `mctiny client-key`',
    '--proxy URL          an HTTP proxy for a wss: address; default HTTPS_PROXY',
    '--timeout SECONDS    how long the servers may be silent; default 30',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2, Infinity);
    if (values.path === undefined)
      throw new UsageError('Name a file with --path, or list the files with "--path /".');
    const path = values.path.replace(/^\/?/, '/');
    const output = values.output ?? (path.endsWith('/') ? '-' : undefined);
    const destination = output === '-' ? undefined : destinationFor(path, output);
    const [addresses, options] = await readTarget(positionals, values);
    const client = createClient(addresses, options);
    try {
      const report = await (destination ? save(client, path, destination) : print(client, path));
      TransferMeter.say('');
      if (report) console.log(printable(report));
      return 0;
    } finally {
      client.close();
    }
  },
};

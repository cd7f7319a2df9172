// Joins TCP connections to streams, so that the program at a connection's other end sees every byte
// or a reset, and never takes a failure for a clean end. A Unix socket has no reset, and is only closed.
import { readSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { Core } from '../engine/core.js';
import { resetAtClose } from '../engine/sockets.js';
import type { StreamSocket } from '../stream/types.js';
import { pipeInBulk } from './bulk.js';

/** How long the bytes that came before a reset may wait for a reader that has stalled. */
const LAST_BYTES_MS = 10_000;

/** Windows shows none, and needs neither use of it. */
function descriptorOf(tcp: Socket): number | undefined {
  const fd = (tcp as { _handle?: { fd: number } | null })._handle?.fd ?? -1;
  return fd < 0 ? undefined : fd;
}

/** libuv reports a reset that follows unread data as a clean end, but the kernel still knows. */
function hiddenReset(tcp: Socket): Error | undefined {
  const fd = descriptorOf(tcp);
  try {
    if (fd !== undefined) readSync(fd, Buffer.alloc(1));
    return undefined;
  } catch (error) {
    return error as Error;
  }
}

function abortAfterData(stream: StreamSocket): void {
  if (stream.destroyed) return;
  const abort = (): void => void stream.destroy();
  stream.setTimeout(LAST_BYTES_MS, abort);
  if (stream.writableEnded) stream.destroySoon();
  else stream.write('', abort);
}

/** A connection whose last byte is with the kernel needs no reset, and a reset would discard that byte. */
function reset(tcp: Socket): void {
  const isUnixSocket = tcp.localPort === undefined;
  if (isUnixSocket || (tcp.writableEnded && tcp.writableLength === 0)) tcp.destroy();
  else if (!tcp.destroyed) tcp.resetAndDestroy();
}

/** As `splice`, for two streams. */
export function joinStreams(a: StreamSocket, b: StreamSocket): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    const abort = abortAfterData.bind(undefined, to);
    if (from.destroyed) abort();
    else from.on('error', abort).pipe(to);
  }
}

export class Splicer {
  /** Each with its service. */
  readonly #open = new Map<Socket, string>();

  constructor(
    private readonly core: Core,
    readonly log: (error: unknown, service: string) => void,
  ) {
    process.on('exit', () => {
      this.resetAll();
    });
  }

  /** Each direction ends by itself, and a failure of either side aborts the other. */
  splice(tcp: Socket, opening: StreamSocket | Promise<StreamSocket>, service: string): void {
    this.#open.set(tcp, service);
    tcp.on('close', () => this.#open.delete(tcp)).on('error', () => undefined);
    this.#guardAgainstKill(tcp);
    const fail = (error: unknown): void => {
      this.log(error, service);
      reset(tcp);
    };
    const join = (stream: StreamSocket): void => {
      stream.on('error', fail);
      if (stream.destroyed) reset(tcp);
      if (tcp.destroyed) stream.destroy();
      tcp.on('close', (hadError) => {
        if (hadError || !tcp.readableEnded || !tcp.writableFinished) abortAfterData(stream);
      });
      const passOnEnd = (): void => {
        const error = hiddenReset(tcp);
        if (error) tcp.destroy(error);
        else stream.end();
      };
      // One that had nothing to say may have ended while its stream was opening.
      if (tcp.readableEnded) passOnEnd();
      else tcp.on('end', passOnEnd);
      tcp.setNoDelay().pipe(stream, { end: false });
      pipeInBulk(this.core, stream, tcp);
    };
    Promise.resolve(opening).then(join, fail);
  }

  resetAll(except?: ReadonlySet<string>): void {
    for (const [tcp, service] of this.#open) if (!except?.has(service)) reset(tcp);
  }

  /** The kernel would close a dead process's sockets cleanly. */
  #guardAgainstKill(tcp: Socket): void {
    const set = (resets: boolean): void => {
      const fd = descriptorOf(tcp);
      if (fd !== undefined && this.core.engine.name === 'native')
        resetAtClose(this.core, fd, resets);
    };
    set(true);
    tcp.once('finish', set.bind(undefined, false));
  }
}

// Takes some of an HTTP server's requests for ourselves, and leaves the rest exactly as they were.
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { nextTick } from '../../node/surroundings.js';

export interface Interceptor {
  /** Says whether it has taken the request. */
  request(request: IncomingMessage, response: ServerResponse): boolean;
  wantsUpgrade(request: IncomingMessage): boolean;
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

/** From 22.21 and 24.9, Node asks this about each request that offers an upgrade. */
type AskingServer = Server & { shouldUpgradeCallback?: (request: IncomingMessage) => boolean };

function withoutOurListener<T>(server: Server, action: () => T): T {
  server.off('upgrade', unclaimed);
  try {
    return action();
  } finally {
    countMounts(server, 0);
  }
}

/**
 * An app that listens for no upgrades expects such a request as an ordinary one, as when curl or
 * Java offers HTTP/2. So a server that did not ask parses it again, while nothing listens.
 */
function decline(server: Server, request: IncomingMessage, socket: Duplex, rest: Buffer): void {
  const lines = request.rawHeaders.map((text, i) => (i % 2 ? `${text}\r\n` : `${text}: `));
  const { method = '', url = '', httpVersion } = request;
  const head = `${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`;
  server.emit('encrypted' in socket ? 'secureConnection' : 'connection', socket);
  const bytes = Buffer.concat([Buffer.from(head, 'latin1'), rest]);
  withoutOurListener(server, () => socket.emit('data', bytes));
}

/** Node makes an upgrade of a request only while something listens for upgrades. */
function unclaimed(
  this: AskingServer,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  if (this.listeners('upgrade').some((listener) => listener !== unclaimed)) return;
  // As Node does with an upgrade that the app accepts and does not listen for.
  if (this.shouldUpgradeCallback) socket.destroy();
  // Not from within the parser that is at work.
  else nextTick(decline, this, request, socket, head);
}

const mountCounts = new WeakMap<Server, number>();

function countMounts(server: Server, change: number): void {
  const count = (mountCounts.get(server) ?? 0) + change;
  mountCounts.set(server, count);
  server.off('upgrade', unclaimed);
  if (count > 0) server.on('upgrade', unclaimed);
}

/**
 * A listener could not keep the app's own from answering too, so this stands before them all.
 * The result ends it.
 */
export function intercept(server: AskingServer, interceptor: Interceptor): () => void {
  const emitBefore = Reflect.get(server, 'emit') as (this: Server, ...args: unknown[]) => boolean;
  const askBefore = server.shouldUpgradeCallback;
  let active = true;
  const wanted = (request: IncomingMessage): boolean => active && interceptor.wantsUpgrade(request);

  function emit(event: unknown, ...args: unknown[]): boolean {
    if (event === 'upgrade' && wanted(args[0] as IncomingMessage)) {
      interceptor.upgrade(...(args as [IncomingMessage, Duplex, Buffer]));
      return true;
    }
    const offered = active && event === 'request';
    if (offered && interceptor.request(...(args as [IncomingMessage, ServerResponse]))) return true;
    return emitBefore.call(server, event, ...args);
  }
  const ask = (request: IncomingMessage): boolean =>
    wanted(request) || withoutOurListener(server, () => !!askBefore?.call(server, request));

  server.emit = emit;
  if (askBefore) server.shouldUpgradeCallback = ask;
  countMounts(server, 1);
  return () => {
    if (active) countMounts(server, -1);
    active = false;
    if (server.emit === emit) server.emit = emitBefore;
    if (askBefore && server.shouldUpgradeCallback === ask) server.shouldUpgradeCallback = askBefore;
  };
}

// A user's code, written against this release. Never edit it: it must keep compiling.
import { addIdentity, createIdentity, openTicket, programPath, serve } from 'mctiny/server';
import type { Identity, OpenedTicket, RequestHandler, Server } from 'mctiny/server';

export const relay: string = programPath('mctiny-relay');

export async function shortest(stateDir: string, ticket: Uint8Array): Promise<Uint8Array> {
  await createIdentity(stateDir);
  await (await serve({ stateDir })).close();
  return (await openTicket(stateDir, ticket, {})).key;
}

export async function longest(stateDir: string, ticket: Uint8Array): Promise<string[]> {
  const identity: Identity = await addIdentity(stateDir, { engine: 'wasm' });
  const onRequest: RequestHandler = async (payload, { mode, exportKey }) =>
    mode === 'hybrid' ? exportKey(payload, 16) : 'text';
  const server: Server = await serve({
    stateDir,
    host: '::1',
    port: 4433,
    engine: 'native',
    requireHybrid: true,
    rotate: false,
    onRequest,
    maxPendingRequests: 1,
    handlerTimeoutMs: 1000,
    onError: (error: unknown) => String(error),
  });
  const opened: OpenedTicket = await openTicket(stateDir, ticket, { requireHybrid: true });
  opened[Symbol.dispose]();
  await server[Symbol.asyncDispose]();
  return [identity.publicKeyPath, opened.fingerprint ?? identity.fingerprint, server.host];
}

// @ts-expect-error The declarations have not decayed to `any`.
export const refused = () => serve({ stateDir: 5 });

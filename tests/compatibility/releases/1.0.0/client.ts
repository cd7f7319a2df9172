// A user's code, written against this release. Never edit it: it must keep compiling.
import { connect, describeSteps, KeyPool, loadServerKey, McTinyError } from 'mctiny';
import type { ErrorCode, Mode, Progress, ServerKey, Session, Stats } from 'mctiny';

export async function shortest(serverKey: Uint8Array): Promise<Uint8Array> {
  new KeyPool().close();
  await describeSteps();
  await loadServerKey('server.pub', {});
  const session = await connect('udp://localhost:4433', { serverKey, impairment: {} });
  await session.request(session.exportKey('label'), {});
  return session.request('text');
}

export async function longest(mode: Mode, signal: AbortSignal): Promise<Stats | ErrorCode> {
  const serverKey: ServerKey = await loadServerKey(new URL('https://localhost/key'), {
    fingerprint: '00',
    signal,
  });
  const keyPool: KeyPool = new KeyPool({ size: 4, engine: 'wasm' });
  await keyPool.ready();
  const steps = await describeSteps(mode);
  const onProgress = ({ events }: Progress) => events.map(({ step }) => steps[step]?.query.bytes);
  try {
    const session: Session = await connect(['https://localhost', new URL('wss://localhost')], {
      serverKey,
      mode,
      engine: 'wasm',
      keyPool,
      certificateHashes: ['00', new Uint8Array(32)],
      relayTransport: 'websocket',
      impairment: { delayMs: 1, loss: 0 },
      signal,
      timeoutMs: 1000,
      onProgress,
    });
    await session.request(session.ticket, { signal, timeoutMs: 1000 });
    session[Symbol.dispose]();
    return session.stats;
  } catch (error) {
    if (error instanceof McTinyError) return error.code;
    throw error;
  }
}

// @ts-expect-error The declarations have not decayed to `any`.
export const refused = () => connect('udp://localhost:4433', { serverKey: 5 });

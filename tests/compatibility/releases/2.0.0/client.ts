// A user's code, written against this release. Never edit it: it must keep compiling.
import { connect, createClient, describeSteps, generateClientKey, loadClientKey } from 'mctiny';
import { keepClientKey, loadServerKey, McTinyError, normalizeAddress } from 'mctiny';
import type { Client, ClientKey, ClientKeySource, ClientOptions, Progress } from 'mctiny';
import type { DownloadOptions, ExchangeMessage, FailoverMessage, RetryMessage } from 'mctiny';
import type { ServerKey, Session, Stream, StreamOptions } from 'mctiny';

export async function shortest(fingerprint: string): Promise<string> {
  const client = createClient('/mctiny', { fingerprint });
  await client.request('text');
  await client.save();
  (await client.openStream()).abort();
  const { fetch } = client;
  return (await fetch('/orders')).text();
}

export async function keys(source: ClientKeySource): Promise<string[]> {
  const made: ClientKey = await generateClientKey();
  const loaded: ClientKey = await loadClientKey(made.toText());
  made.close();
  (await loadClientKey(source))[Symbol.dispose]();
  const steps = await describeSteps('hybrid', { clientKey: true });
  return [loaded.fingerprint, ...steps.map(({ kind }) => kind)];
}

async function echo(stream: Stream, bytes: Uint8Array): Promise<Uint8Array | undefined> {
  void stream.draining.then(() => stream.abort());
  stream.unref();
  stream.ref();
  const writer = stream.writable.getWriter();
  await writer.write(bytes);
  await writer.close();
  const { value } = await stream.readable.getReader().read();
  await stream.closed;
  return value;
}

export async function longest(
  serverKey: ServerKey,
  clientKey: ClientKey,
  resume: Uint8Array | null | undefined,
  signal: AbortSignal,
): Promise<Uint8Array | string | undefined> {
  const address = normalizeAddress('localhost 4433');
  const onProgress = ({ events }: Progress) => events.map(({ datagram }) => datagram?.length);
  const options: ClientOptions = {
    serverKey,
    clientKey,
    resume,
    maxFetchStreams: 4,
    captureDatagrams: true,
    onProgress,
    timeoutMs: 1000,
    signal,
  };
  const call: StreamOptions = { signal, timeoutMs: 1000 };
  const client: Client = createClient([address, new URL('wss://localhost')], options);
  try {
    const response: Response = await client.fetch(new URL('http://localhost/orders'), {
      method: 'POST',
      body: 'text',
      signal,
    });
    await client.fetch(new Request(response.url));
    const current: Session = await client.session(call);
    await echo(await client.openStream(call), await client.request(current.ticket, call));
    const session = await connect(address, { serverKey, clientKey });
    return await echo(await session.openStream(call), await client.save(call));
  } catch (error) {
    if (!(error instanceof McTinyError)) throw error;
    return error.code === 'NOT_AUTHORIZED' || error.code === 'STREAM_RESET' ? error.reason : '';
  } finally {
    client.close();
    client[Symbol.dispose]();
  }
}

export async function page(getFingerprint: () => Promise<string[]>): Promise<Uint8Array> {
  const clientKey: ClientKey = await keepClientKey('app');
  const client = createClient('/mctiny', { fingerprint: ['00', '11'], getFingerprint, clientKey });
  await client.openStream({ service: 'db' });
  const session = await client.session();
  return session.prove(session.serverFingerprint);
}

export async function download(oldKey: Uint8Array, signal: AbortSignal): Promise<string> {
  const newKey = await loadServerKey('https://localhost/key', { fingerprint: '00', proxy: false });
  const client = createClient('wss://localhost', {
    serverKey: [newKey, oldKey],
    proxy: new URL('http://localhost:3128'),
    hosts: ['api.localhost'],
    service: 'api',
  });
  const init: DownloadOptions = { method: 'HEAD', headers: { Range: 'bytes=1-' }, signal };
  const response: Response = await client.download('/hello.txt', init);
  return (await client.download(response.url)).text();
}

export const isUnknown = (error: McTinyError): boolean => error.code === 'OUTCOME_UNKNOWN';

export const logged = (exchange: ExchangeMessage, move: FailoverMessage, retry: RetryMessage) => [
  exchange.type === 'finished' && exchange.durationMs,
  move.type === 'route' && `${move.server}: ${move.from} to ${move.to}`,
  retry.type === 'fetch' && retry.error,
];

// @ts-expect-error The declarations have not decayed to `any`.
export const refused = () => createClient('/mctiny', { fingerprint: '00', clientKey: 'text' });

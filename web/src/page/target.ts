// Where the page connects, whom it expects there, and which of them has stopped answering.
import { loadServerKey, type ServerKey } from 'mctiny';
import type { Destination } from '../tour/visits.js';

const PROBE_MS = 3000;

interface Description {
  relay: string;
  fingerprint: string;
  /** Only `mctiny demo` has the tour's server, and controls. */
  tourFingerprint?: string;
}

export const OUTAGES = {
  demo: 'The demo has stopped. Run “mctiny demo” again, and this page will find it.',
  moved: 'The demo was restarted with its relay on another port. Reload the page.',
  replaced: 'The demo was restarted with a new identity. Start again.',
  relay: 'The relay, which carries this page’s packets, is not answering.',
  server: 'The relay is up, but the server is not answering.',
};

export class Outage extends Error {}

/** This page's Content Security Policy admits only the relay of the demo that served it. */
let admittedRelay: string | undefined;
let fingerprintInUse: string | undefined;
const keys = new Map<string, Promise<ServerKey>>();

function fetchFromDemo(path: string, init: RequestInit): Promise<Response> {
  return fetch(path, init).catch((cause: unknown) => {
    throw new Outage(OUTAGES.demo, { cause });
  });
}

async function describeDemo(signal?: AbortSignal): Promise<Description> {
  const current = (await (await fetchFromDemo('demo.json', { signal })).json()) as Description;
  admittedRelay ??= current.relay;
  if (current.relay !== admittedRelay) throw new Outage(OUTAGES.moved);
  return current;
}

export async function hasControls(): Promise<boolean> {
  return (await describeDemo()).tourFingerprint !== undefined;
}

/** lib/src/cli/demo-controls.ts answers. */
export async function control<Answer>(path: string): Promise<Answer> {
  const response = await fetchFromDemo(`control/${path}`, { method: 'POST' });
  const answer: unknown = await response.json();
  if (!response.ok) throw new Error(String(answer));
  return answer as Answer;
}

/** The page starts this download as it loads. A run shares it, and may stop waiting for it. */
function loadKey(path: string, fingerprint: string, signal?: AbortSignal): Promise<ServerKey> {
  const loading = keys.get(fingerprint) ?? loadServerKey(path, { fingerprint });
  keys.set(fingerprint, loading);
  loading.catch(() => keys.delete(fingerprint));
  const cancelled = new Promise<never>((_, reject) => signal?.addEventListener('abort', reject));
  return Promise.race([loading, cancelled]);
}

export async function loadTarget(signal?: AbortSignal): Promise<Destination> {
  const { relay, fingerprint } = await describeDemo(signal);
  fingerprintInUse = fingerprint;
  return { address: relay, serverKey: await loadKey('server-key', fingerprint, signal) };
}

/** The page's own server, where the tour has none. */
export async function loadTourTarget(signal: AbortSignal): Promise<Destination> {
  const { relay, tourFingerprint } = await describeDemo(signal);
  if (!tourFingerprint) return loadTarget(signal);
  const serverKey = await loadKey('tour-key', tourFingerprint, signal);
  return { address: new URL('/tour', relay).href, serverKey };
}

/** Asks each link of the chain in turn. If all answer, what is left is the `excuse`, or the server. */
export async function explainSilence(excuse: string | undefined): Promise<string> {
  try {
    const { relay, fingerprint } = await describeDemo(AbortSignal.timeout(PROBE_MS));
    if (fingerprint !== fingerprintInUse) return OUTAGES.replaced;
    const signal = AbortSignal.timeout(PROBE_MS);
    await fetch(new URL('/healthz', relay), { mode: 'no-cors', cache: 'no-store', signal });
    return excuse ?? OUTAGES.server;
  } catch (error) {
    return error instanceof Outage ? error.message : OUTAGES.relay;
  }
}

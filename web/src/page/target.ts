import { loadServerKey, type ServerKey } from 'mctiny';
import { errorMessage } from '../format.js';

/** Where the page connects, and whom it expects there. */
export interface Target {
  relay: string;
  serverKey: ServerKey;
}

async function fetchDescription(): Promise<{ relay: string; fingerprint: string }> {
  try {
    const response = await fetch('demo.json');
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return (await response.json()) as { relay: string; fingerprint: string };
  } catch (cause) {
    const message = `Cannot fetch demo.json (${errorMessage(cause)}). Is "mctiny demo" still running?`;
    throw new Error(message, { cause });
  }
}

let loading: Promise<Target> | undefined;

/** Loads it once, and tries again after a failure. */
export function loadTarget(): Promise<Target> {
  return (loading ??= fetchDescription()
    .then(async ({ relay, fingerprint }) => ({
      relay,
      serverKey: await loadServerKey('server-key', { fingerprint }),
    }))
    .catch((error: unknown) => {
      loading = undefined;
      throw error;
    }));
}

// The page's calls to api.js. Nothing here depends on how the page is drawn.
import { createClient, keepClientKey } from 'mctiny';

async function getFingerprint() {
  const response = await fetch('/fingerprint');
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.text();
}

function explain(error) {
  if (error.code === 'NOT_AUTHORIZED') return 'The server does not accept this browser’s key.';
  if (error.code === 'RELAY_REFUSED')
    return 'The server turned the connection away. Wait a little.';
  if (error.mayHaveRun) return 'The answer was lost on its way.';
  return 'The server cannot be reached. Check your connection.';
}

/** `show` gets `{ state, text }`, where `state` is 'waiting', 'failed' or 'answered'. */
export function createGreeter(visualiser, show) {
  const { onProgress } = visualiser;
  let clientKey, client, latest;

  async function ask(name, signal) {
    try {
      clientKey ??= await keepClientKey('greeter');
    } catch (error) {
      if (error.code === 'ENGINE_UNAVAILABLE') throw error;
      return { state: 'failed', text: `${error.message} Check the settings for this site’s data.` };
    }
    signal.throwIfAborted();
    // It connects at first use, and again after a restart or a change of identity.
    client ??= createClient('/mctiny', { getFingerprint, clientKey, onProgress });
    const response = await client.fetch('/greetings', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ name }),
      signal,
    });
    if (response.ok) return { state: 'answered', ...(await response.json()) };
    const { error } = await response.json().catch(() => ({}));
    return { state: 'failed', text: error ?? `The server answered with error ${response.status}.` };
  }

  return {
    async greet(name) {
      // A new greeting cancels the one before, whose answer must not replace its own.
      latest?.abort();
      const { signal } = (latest = new AbortController());
      show({ state: 'waiting', text: 'Waiting for the server…' });
      try {
        const result = await ask(name, signal);
        if (!signal.aborted) show(result);
      } catch (error) {
        if (signal.aborted) return;
        console.error(error);
        visualiser.stop();
        show({ state: 'failed', text: explain(error) });
      }
    },
    close() {
      latest?.abort();
      client?.close();
      clientKey?.close();
    },
  };
}

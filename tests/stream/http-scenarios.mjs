// Node's HTTP server and client on the two ends, with their default timers unless a scenario says not.
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { bytes, event, throttle } from './trace.mjs';

/** Longer than the server's keep-alive timeout. */
const LONG_MS = 8000;
const HEAD = 'GET / HTTP/1.1\r\nHost: test\r\n\r\n';
const TIMEOUTS = { headersTimeout: 1500, requestTimeout: 2000, connectionsCheckingInterval: 50 };

const sending = (body, options) => () =>
  createServer({ ...options }, (_, response) => response.end(body));

const ask = (socket, options) =>
  request({ createConnection: () => socket, headers: { connection: 'keep-alive' }, ...options });

/** Resolves to how a response went. */
async function outcomeOf(outgoing, body, prepare) {
  const response = await event(outgoing.on('error', () => {}).end(), 'response');
  const closed = event(response, 'close');
  const outcome = { status: response.statusCode, bytes: 0, intact: true };
  response.on('error', ({ code }) => (outcome.error = code));
  await prepare?.(response);
  response.on('data', (chunk) => {
    outcome.intact &&= chunk.equals(body.subarray(outcome.bytes, outcome.bytes + chunk.length));
    outcome.bytes += chunk.length;
  });
  await closed;
  return outcome;
}

function download(body, { before, prepare, headers, ...rest }) {
  return {
    makeHttp: sending(body),
    expect: { result: { status: 200, bytes: body.length, intact: true } },
    async run(pair) {
      before?.(pair);
      const outcome = await outcomeOf(ask(pair.client, headers && { headers }), body, prepare);
      pair.client.destroy();
      return outcome;
    },
    ...rest,
  };
}

/** Sends raw text, and expects these status lines and then a clean end. */
function conversation(words, statuses, makeHttp = sending('hello', TIMEOUTS)) {
  return {
    makeHttp,
    allowHalfOpen: false,
    expect: { result: statuses },
    async run({ client }) {
      client.write(words);
      return (await text(client)).match(/HTTP\/1\.1 \d+/g);
    },
  };
}

export const HTTP_SCENARIOS = {
  '1.5 MB over a link of 100 kB/s': download(bytes(1_500_000), {
    linked: true,
    before: ({ link }) => link.slow(100_000),
  }),
  '1.5 MB through an outage of 8 s': download(bytes(1_500_000), {
    linked: true,
    before: ({ http, link }) => http.prependListener('request', () => link.outage(LONG_MS)),
  }),
  'a reader of 500 kB pauses for 8 s': download(bytes(500_000), { prepare: () => sleep(LONG_MS) }),
  'a reader of 3 MB pauses, and the server closes after it': download(bytes(3_000_000), {
    headers: { connection: 'close' },
    prepare: () => sleep(1000),
  }),
  'a response that is cut short': {
    makeHttp: () =>
      createServer((_, response) => response.write(bytes(1000), () => response.destroy())),
    expect: { result: { status: 200, bytes: 1000, intact: true, error: 'ECONNRESET' } },
    run: ({ client }) => outcomeOf(ask(client), bytes(1000)),
  },
  'an upload that is cut short': {
    makeHttp: createServer,
    expect: { result: [false, 'ECONNRESET'] },
    async run({ client, http }) {
      const outgoing = ask(client, { method: 'POST' }).on('error', () => {});
      outgoing.write('part');
      const incoming = await event(http, 'request');
      outgoing.destroy();
      const { code } = await event(incoming.resume(), 'error');
      return [incoming.complete, code];
    },
  },
  'an idle connection ends cleanly': conversation(
    HEAD + HEAD,
    ['HTTP/1.1 200', 'HTTP/1.1 200'],
    sending('hello'),
  ),
  'a malformed request gets 400': conversation(
    'NONSENSE\r\n\r\n',
    ['HTTP/1.1 400'],
    sending('hello'),
  ),
  'a stalled head gets 408': conversation('GET / HTTP/1.1\r\nHost: te', ['HTTP/1.1 408']),
  'a stalled body gets 408': conversation(
    'POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 10\r\n\r\nhalf',
    ['HTTP/1.1 408'],
    () => createServer(TIMEOUTS, (incoming) => incoming.resume()),
  ),
  'a connection that says nothing gets 408': conversation('', ['HTTP/1.1 408']),
};

/** It takes three of the server's timeouts, each longer than a stall, while its one write waits. */
export const steadyReader = () =>
  download(Buffer.concat(Array(5).fill(bytes(8_000_000))), {
    before: ({ http, server }) => server.setTimeout(http.setTimeout(5000).timeout),
    prepare: (response) => throttle(response, 2_500_000),
  });

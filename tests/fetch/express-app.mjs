// An ordinary Express app, and what a client does with it, for Node's tests and Chromium's.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import express from 'express';

const CROWD = 20;
const MEGABYTES = 50;

/** It listens on no port. */
export function createApp() {
  const app = express();
  const block = randomBytes(1e6);
  const blocks = () =>
    Array.from({ length: MEGABYTES }, (_, i) => Buffer.from(block).fill(i, 0, 1));
  const hashOf = async (chunks) => {
    const hash = createHash('sha256');
    for await (const chunk of chunks) hash.update(chunk);
    return hash.digest('hex');
  };
  const crowd = [];
  let listener;

  app.post('/orders', express.json(), (req, res) => {
    res.status(201).json({ ...req.body, by: req.socket.session.client.name });
  });
  app.get('/download', async (req, res) => {
    const content = blocks();
    Readable.from(content).pipe(res.set('x-sha256', await hashOf(content)));
  });
  app.put('/upload', async (req, res) => res.send(await hashOf(req)));
  app.get('/events', (req, res) => (listener = res.type('text/event-stream')).flushHeaders());
  app.post('/events', express.text(), (req, res) => {
    listener.write(`data: ${req.body}\n\n`);
    res.sendStatus(204);
  });
  // Nobody is answered until all are here.
  app.get('/crowd/:n', (req, res) => {
    if (crowd.push(() => res.send(req.params.n)) === CROWD) for (const go of crowd.splice(0)) go();
  });
  return createServer(app);
}

/** Each runs in Node or in a page, so it uses nothing of this file. */
export const USES = {
  JSON: {
    run: async (client) => {
      const response = await client.fetch('/orders', {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ item: 'thé' }),
      });
      return [response instanceof Response, response.status, await response.json()];
    },
    check: (result) => assert.deepEqual(result, [true, 201, { item: 'thé', by: 'alice' }]),
  },

  '50 MB down, and up again as it arrives': {
    run: async (client) => {
      const { headers, body } = await client.fetch('/download');
      let length = 0;
      const counter = new TransformStream({
        transform: (chunk, out) => out.enqueue(((length += chunk.length), chunk)),
      });
      const upload = await client.fetch('/upload', {
        method: 'PUT',
        body: body.pipeThrough(counter),
      });
      return [await upload.text(), headers.get('x-sha256'), length];
    },
    check: ([arrived, ...sent]) => assert.deepEqual(sent, [arrived, MEGABYTES * 1e6]),
  },

  'server-sent events, until aborted': {
    run: async (client) => {
      const stop = new AbortController();
      const { body } = await client.fetch('/events', { signal: stop.signal });
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      const heard = [];
      for (const word of ['one', 'two']) {
        await client.fetch('/events', { method: 'POST', body: word });
        heard.push((await reader.read()).value);
      }
      stop.abort();
      return [...heard, await reader.read().catch(({ name }) => name)];
    },
    check: (result) => assert.deepEqual(result, ['data: one\n\n', 'data: two\n\n', 'AbortError']),
  },

  '20 calls at once': {
    run: (client) =>
      Promise.all(
        Array.from({ length: 20 }, async (_, n) => (await client.fetch(`/crowd/${n}`)).json()),
      ),
    check: (result) => assert.deepEqual(result, [...Array(CROWD).keys()]),
  },
};

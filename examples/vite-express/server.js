// One process and one port: the page over HTTP, and the API over McTiny.
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import express from 'express';
import { currentIdentity, serve } from 'mctiny/server';
import { onStream } from './api.js';

const { HOST = '127.0.0.1', PORT = 3000 } = process.env;
// Outside the project, whose files a development server may hand out.
const stateDir = process.env.MCTINY_STATE ?? `${homedir()}/.mctiny/example`;

const site = express();
const httpServer = createServer(site);
await serve({ stateDir, httpServer, udp: false, onStream });

// Pages follow a change of identity. Reading it is costly and anyone may ask, so keep it for a second.
let identity;
const forget = () => (identity = undefined);
site.get('/fingerprint', async (request, response) => {
  identity ??= currentIdentity(stateDir).finally(() => setTimeout(forget, 1000));
  const { fingerprint } = await identity;
  response.set('cache-control', 'no-store').type('text').send(fingerprint);
});

if (process.argv.includes('--dev')) {
  const vite = await import('vite');
  const server = { middlewareMode: true, hmr: { server: httpServer } };
  site.use((await vite.createServer({ server })).middlewares);
} else {
  site.use(express.static('dist'));
}

httpServer.listen(PORT, HOST, () => console.log(`Open http://${HOST}:${PORT}/`));

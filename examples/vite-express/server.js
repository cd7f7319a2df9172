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

// Read at each request, so that pages follow a change of identity.
site.get('/fingerprint', async (request, response) => {
  const { fingerprint } = await currentIdentity(stateDir);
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

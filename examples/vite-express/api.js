// The routes that are reached only through McTiny, which tells them who is calling.
import { createServer } from 'node:http';
import express from 'express';
import { sessionOf } from 'mctiny/server';

const api = express();

api.post('/greetings', express.json(), (request, response) => {
  const { client, fingerprint } = sessionOf(request);
  if (!client) return response.status(401).json({ error: 'Only a caller with a key is greeted.' });
  const name = request.body?.name;
  if (typeof name !== 'string' || !name.trim())
    return response.status(400).json({ error: 'Type a name first.' });
  response.json({
    text: `Hello, ${name.trim()}!`,
    caller: client.fingerprint,
    server: fingerprint,
  });
});

const apiServer = createServer(api);

export const onStream = (socket) => apiServer.emit('connection', socket);

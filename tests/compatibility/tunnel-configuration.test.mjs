// The stored configuration files still set up the same tunnel.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { makeIdentity } from '../support/programs.mjs';
import { makeFolder, startDaemon } from '../tunnel/daemons.mjs';

test('version 1 of the three commands', async (t) => {
  const identity = await makeIdentity();
  const { path, write } = await makeFolder(identity);
  symlinkSync(identity.stateDir, path('state'));
  const echo = createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket));
  await once(echo.listen(path('plain.sock')), 'listening');
  t.after(() => echo.close());

  function start(command, port) {
    const name = `${command}-v1.toml`;
    const stored = readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');
    const config = write(name, stored.replace(':4433', `:${port}`));
    return startDaemon(t, [command, '--config', config], { json: false });
  }
  const expose = await start('expose');
  assert.match(expose.url, /^ws:\/\/127\.0\.0\.1:\d+\/mctiny$/);
  const [forward] = await Promise.all(['forward', 'offer'].map((each) => start(each, expose.port)));
  const ask = async (service) =>
    text(connect((await forward.prints({ service })).port, '127.0.0.1').end('hello'));
  assert.equal(await ask('nas'), 'hello');
  assert.match(await ask('told'), /QUIT.*alice.*hello$/s);
  await assert.rejects(ask('closed'), { code: /ECONNRESET|EPIPE|ENOTCONN/ });
  await expose.logs({ service: 'closed', reason: 'SERVICE_FORBIDDEN' });
});

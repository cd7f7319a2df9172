// What takes `offer` and its hub real seconds: a vacancy, a stalled reader, and a long silence.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeIdentity } from '../support/programs.mjs';
import { makeFolder, startDaemon } from '../tunnel/daemons.mjs';

/** Longer than the silence after which a stream gives up its carrier. */
const OUTAGE_MS = 22_000;

test('a connection through the hub outlasts an outage, and the offer comes back', async (t) => {
  const identity = await makeIdentity();
  const { folder } = await makeFolder(identity);
  const start = (line) => startDaemon(t, line.split(' '), { cwd: folder });
  const echo = createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket));
  await once(echo.listen(0, '127.0.0.1'), 'listening');
  t.after(() => echo.close());
  const rules = '--offered-by nas=homebox --allow nas=alice';
  const hub = await start(`expose ${identity.stateDir} --clients clients.txt --listen 0 ${rules}`);
  const as = (name) => `server.pub 127.0.0.1:${hub.port} --client-key ${name}.key`;
  const { port, logs } = await start(`forward ${as('alice')} --service nas --listen 0`);
  const dial = () => connect({ port, host: '127.0.0.1', allowHalfOpen: true });

  await assert.rejects(text(dial()), { code: 'ECONNRESET' });
  await logs({ service: 'nas', reason: 'SERVICE_UNAVAILABLE' });

  const offer = await start(`offer ${as('homebox')} --service nas=${echo.address().port}`);
  const large = randomBytes(60e6);
  const socket = dial().end(large);
  await once(socket, 'readable');
  hub.child.kill('SIGSTOP');
  await sleep(OUTAGE_MS);
  hub.child.kill('SIGCONT');
  await offer.prints({ service: 'nas' }, 1);
  assert.equal(await text(dial().end('again')), 'again');
  assert.ok(large.equals(await buffer(socket)));
});

// Named services, offers, reloads and the log, with the real commands on loopback.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { chmodSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { createClient, loadClientKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { FRAME, framer, identity, serverKey, tap, until, url } from '../stream/support.mjs';
import { closedPort } from '../support/ports.mjs';
import { CLI, output, run, temporaryFolder } from '../support/programs.mjs';
import { makeFolder, startDaemon } from './daemons.mjs';

const { stateDir } = identity;
const { folder, path, write, fingerprints } = await makeFolder(identity);
const start = (t, line, options) => startDaemon(t, line.split(' '), { cwd: folder, ...options });
const EXPOSE = `expose ${stateDir} --clients clients.txt --listen 0`;
const as = (name, { port }) => `server.pub 127.0.0.1:${port} --client-key ${name}.key`;
const RESET = { code: 'ECONNRESET' };
const FORBIDDEN = { code: 'NOT_AUTHORIZED', reason: 'SERVICE_FORBIDDEN' };
const UNAVAILABLE = { code: 'STREAM_REFUSED', reason: 'SERVICE_UNAVAILABLE' };

/** It echoes, unless told otherwise. Resolves to its port or path. */
async function target(t, onConnection = (socket) => socket.pipe(socket), place = [0, '127.0.0.1']) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    t.after(() => socket.destroy());
    onConnection(socket.on('error', () => {}));
  });
  await once(server.listen(...place), 'listening');
  t.after(() => server.close());
  return server.address().port ?? server.address();
}

async function clientOf(t, name, { port }) {
  const clientKey = await loadClientKey(path(`${name}.key`));
  const client = createClient(`udp://127.0.0.1:${port}`, { serverKey, clientKey });
  t.after(() => client.close());
  return async (service) =>
    (await client.openSocket({ service, allowHalfOpen: true })).on('error', () => {});
}

const dial = ({ port }) =>
  connect({ port, host: '127.0.0.1', allowHalfOpen: true }).on('error', () => {});

async function pinged(socket) {
  socket.write('ping');
  assert.equal(String(await once(socket, 'data')), 'ping');
  return socket;
}

/** Written from the PROXY protocol's own specification. */
function proxyHeader(fromPort, toPort, name, service) {
  const hex = (value) => value.toString(16).padStart(4, '0');
  const fields = [name, fingerprints[name], service].map(
    (value, i) => `e${i}${hex(value.length)}${Buffer.from(value).toString('hex')}`,
  );
  const body = `7f0000017f000001${hex(fromPort)}${hex(toPort)}${fields.join('')}`;
  return Buffer.from(`0d0a0d0a000d0a515549540a2111${hex(body.length / 2)}${body}`, 'hex');
}

describe('on their own ports', { concurrency: 3 }, () => {
  test('each service has its target and its rule, and the log names who came', async (t) => {
    const [db, down] = [await target(t), await closedPort()];
    const unix = await target(t, undefined, [path('web.sock')]);
    const expose = await start(
      t,
      `${EXPOSE} --service db=${db} --service web=${unix} --service down=${down} --service idle=${db} ` +
        '--allow db=alice --allow db=bob --allow web=* --allow down=alice --proxy-protocol web',
    );
    const [alice, carol, stranger] = await Promise.all(
      ['alice', 'carol', 'stranger'].map((name) => clientOf(t, name, expose)),
    );
    const socket = await pinged(await alice('db'));
    const { time, ...admitted } = await expose.logs({ event: 'admitted' });
    assert.ok(Date.parse(time));
    assert.deepEqual(admitted, {
      event: 'admitted',
      via: 'stream',
      client: 'alice',
      fingerprint: fingerprints.alice,
      address: '127.0.0.1',
      port: socket.localPort,
      service: 'db',
    });

    const web = await carol('web');
    const header = proxyHeader(web.localPort, expose.port, 'carol', 'web');
    assert.deepEqual(await buffer(web.end('GET')), Buffer.concat([header, Buffer.from('GET')]));

    await assert.rejects(carol('db'), FORBIDDEN);
    await assert.rejects(alice('idle'), FORBIDDEN);
    await assert.rejects(alice(undefined), { reason: 'UNKNOWN_SERVICE' });
    await assert.rejects(stranger('web'), { reason: 'NOT_AUTHORIZED' });
    await assert.rejects(alice('down'), UNAVAILABLE);
    await expose.logs({ event: 'warning', service: 'idle' });
    await expose.logs({
      event: 'refused',
      client: 'carol',
      service: 'db',
      reason: FORBIDDEN.reason,
    });
    await expose.logs({ event: 'refused', client: undefined, fingerprint: fingerprints.stranger });
    await expose.logs({ event: 'error', service: 'down', message: /ECONNREFUSED/ });
    await target(t, undefined, [down, '127.0.0.1']);
    await pinged(await alice('down'));

    // A Unix socket cannot be reset, and trying must not end the command.
    const aborted = await alice('web');
    await once(aborted, 'data');
    aborted.resetAndDestroy();
    await pinged(socket);
    assert.equal(await expose.stop(), 0);
    await expose.logs({ event: 'cut-off', client: 'alice', service: 'db', reason: 'CLOSING' });
  });

  test('a name cannot forge a line of the text log', async (t) => {
    write('odd.txt', `${fingerprints.alice} al ice\u202e reason="x\n`);
    const line = `expose ${stateDir} ${await target(t)} --clients odd.txt --listen 0`;
    const expose = await start(t, line, { json: false });
    const alice = await clientOf(t, 'alice', { port: /:(\d+),/.exec(expose.text)[1] });
    const { localPort } = await alice(undefined);
    assert.equal(
      (await expose.logs({ text: /admitted/ })).text.replace(/^[\d-]+T[\d:.]+Z /, ''),
      String.raw`admitted via=stream client="al ice\u202e reason=\"x" ` +
        `fingerprint=${fingerprints.alice} address=127.0.0.1 port=${localPort}`,
    );
  });

  test('an offered service needs its own right, tells its target the caller, and passes every ending', async (t) => {
    const hub = await start(
      t,
      `${EXPOSE} --offered-by nas=homebox --offered-by down=homebox --allow nas=alice --allow down=alice`,
    );
    const [alice, homebox] = await Promise.all(
      ['alice', 'homebox'].map((name) => clientOf(t, name, hub)),
    );
    await assert.rejects(alice('offer/nas'), FORBIDDEN);
    await assert.rejects(homebox('nas'), FORBIDDEN);

    const server = createServer({ allowHalfOpen: true });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close());
    const connections = on(server, 'connection');
    const accept = async () => (await connections.next()).value[0].on('error', () => {});
    const services = `--service nas=${server.address().port} --service down=${await closedPort()}`;
    const offer = await start(t, `offer ${as('homebox', hub)} ${services} --proxy-protocol nas`);
    await Promise.all(['nas', 'down'].map((service) => offer.prints({ service })));
    await assert.rejects(alice('down'), UNAVAILABLE);
    await offer.logs({ event: 'error', service: 'down', message: /ECONNREFUSED/ });

    // More than the windows hold, to a target that has closed its own direction.
    const large = randomBytes(6e6);
    const socket = await alice('nas');
    const { localPort: port } = socket;
    const far = (await accept()).end('hello');
    const received = buffer(far);
    const heard = [];
    await once(
      socket.on('data', (chunk) => heard.push(chunk)),
      'end',
    );
    socket.end(large);
    assert.equal(String(heard), 'hello');
    assert.ok(
      Buffer.concat([proxyHeader(port, hub.port, 'alice', 'nas'), large]).equals(await received),
    );
    await offer.logs({
      event: 'admitted',
      client: 'alice',
      address: '127.0.0.1',
      port,
      service: 'nas',
    });

    // More at once than are parked.
    const callers = await Promise.all(Array.from({ length: 20 }, () => alice('nas')));
    const accepted = [];
    while (accepted.length < callers.length) accepted.push(await accept());
    for (const each of accepted) each.resetAndDestroy();
    for (const each of callers) await assert.rejects(text(each), { code: 'STREAM_RESET' });

    const [near, last] = [await alice('nas'), await accept()];
    await once(last, 'data');
    near.resetAndDestroy();
    await assert.rejects(text(last), RESET);
  });

  test('a parked stream that dies as it is called costs the caller nothing', async (t) => {
    const hub = await start(t, `${EXPOSE} --offered-by nas=homebox --allow nas=alice`);
    const [alice, homebox] = await Promise.all(
      ['alice', 'homebox'].map((name) => clientOf(t, name, hub)),
    );
    const [older, newer] = [await homebox('offer/nas'), await homebox('offer/nas')];
    const opening = alice('nas');
    await once(newer, 'data');
    newer.resetAndDestroy();
    await once(older, 'data');
    older.end('\x01welcome');
    assert.equal(await text(await opening), 'welcome');
  });

  test('a reload of each command ends only what it no longer allows', async (t) => {
    const [echo, moved] = [await target(t), await target(t, (socket) => socket.end('moved'))];
    const hubText = (port, rest) =>
      `dir = '${stateDir}'\nclients = 'clients.txt'\nlisten = 0\n` +
      `service = { a = ${port}, b = ${echo}, c = ${echo} }\noffered-by = { x = 'homebox', y = 'homebox' }\n` +
      `[allow]\na = ['*']\nc = ['*']\nx = ['*']\ny = ['*']\n${rest}`;
    const hub = await start(
      t,
      `expose --config ${write('hub.toml', hubText(echo, "b = ['alice']"))}`,
    );
    const offerText = `[service]\nx = ${echo}\n`;
    write('offer.toml', `${offerText}y = ${echo}`);
    const forwardText = '[listen]\na = 0\nb = 0\nx = 0\ny = 0\n';
    write('forward.toml', `${forwardText}c = 0`);
    const [offer, forward] = await Promise.all([
      start(t, `offer ${as('homebox', hub)} --config offer.toml`),
      start(t, `forward ${as('alice', hub)} --config forward.toml`),
    ]);
    await Promise.all(['x', 'y'].map((service) => offer.prints({ service })));
    const [ports, open] = [{}, {}];
    for (const service of 'abcxy') {
      ports[service] = await forward.prints({ service });
      open[service] = await pinged(dial(ports[service]));
    }
    async function ends(service, reloading) {
      await Promise.all([assert.rejects(text(open[service]), RESET), reloading()]);
      delete open[service];
      for (const socket of Object.values(open)) await pinged(socket);
    }

    write('hub.toml', hubText(echo, 'bb = []'));
    await hub.reload({ event: 'error', message: /hub.toml, line 11: .* stay in force/ });
    await pinged(dial(ports.b));
    write('hub.toml', hubText(moved, "b = ['bob']"));
    await ends('b', hub.reload);
    assert.equal(await text(dial(ports.a)), 'moved');
    await forward.logs({ event: 'error', service: 'b', reason: FORBIDDEN.reason });
    write('offer.toml', offerText);
    await ends('y', offer.reload);
    write('forward.toml', '');
    await forward.reload({ event: 'error', message: /no port to listen on.* stay in force/ });
    write('forward.toml', `timeout = 40\n${forwardText}`);
    await forward.reload({ event: 'error', message: /Only a restart changes timeout/ });
    await pinged(open.c);
    write('forward.toml', forwardText);
    await ends('c', forward.reload);
    write('forward.toml', `${forwardText}c = 0`);
    const printed = forward.printed.length;
    await forward.reload();
    await pinged(dial(await forward.prints({ service: 'c' }, printed)));
  });

  test('a reload does not open to anyone what the file gives only to its clients', async (t) => {
    const echo = await target(t);
    const head = `dir = '${stateDir}'\nlisten = 0\ntarget = ${echo}\n`;
    const expose = await start(t, `expose --config ${write('open.toml', `${head}anyone = true`)}`);
    write('open.toml', `${head}clients = 'clients.txt'\nservice.db = ${echo}\nallow.db = ['*']`);
    const { message } = await expose.reload({ event: 'error' });
    const stranger = await clientOf(t, 'stranger', expose);
    await assert.rejects(stranger('db'), { reason: 'UNKNOWN_SERVICE' });
    assert.match(message, /Only a restart changes clients, anyone. The earlier settings stay/);
  });

  test('a Unix socket can answer after a clean end, and not after a failure', async (t) => {
    const ended = [];
    const keep = (socket) => socket.resume().on('end', () => ended.push(socket));
    const expose = await start(t, `${EXPOSE} ${await target(t, keep, [path('upload.sock')])}`);
    const alice = await clientOf(t, 'alice', expose);
    async function answer() {
      await until(() => ended.length > 0);
      return new Promise((resolve) => ended.pop().write('done', resolve));
    }
    (await alice(undefined)).end('whole');
    assert.ifError(await answer());
    (await alice(undefined)).resetAndDestroy();
    assert.equal((await answer())?.code, 'EPIPE');
  });

  test("a hub cannot flood offer's log, nor a server steer a terminal through JSON", async (t) => {
    const parked = [];
    const onStream = (socket) => parked.push(socket);
    const hub = await serve({
      stateDir,
      onStream,
      replayable: true,
      onRequest: () => 'a\x9b2J\u202e',
    });
    t.after(() => hub.close());
    const offer = await start(t, `offer ${as('homebox', hub)} --service nas=${await target(t)}`);
    parked[0].write(proxyHeader(1, 2, 'alice', 'x'.repeat(256)));
    assert.deepEqual(await once(parked[0], 'data'), [Buffer.of(0)]);
    await offer.logs({ event: 'error', message: /too long/ });
    await offer.stop();

    const words = `connect ${as('alice', hub)} --request hi --json`.split(' ');
    const printed = await output(process.execPath, [CLI, ...words], { cwd: folder });
    assert.ok(printed.includes(String.raw`"reply":"a\u009b2J\u202e"`), printed);
  });

  test('the commands outlive a hang-up and a closed log', async (t) => {
    const hub = await start(t, `${EXPOSE} --offered-by nas=homebox --allow nas=alice`);
    const offer = await start(t, `offer ${as('homebox', hub)} --service nas=${await target(t)}`);
    const forward = await start(t, `forward ${as('alice', hub)} --listen nas=0 --listen other=0`);
    const [nas, other] = await Promise.all(
      ['nas', 'other'].map((service) => forward.prints({ service })),
    );
    const socket = await pinged(dial(nas));
    for (const { child } of [hub, offer, forward]) {
      child.stdout.destroy();
      child.stderr.destroy();
      child.kill('SIGHUP');
    }
    await assert.rejects(text(dial(other)), RESET);
    await pinged(dial(nas));
    await pinged(socket);
    assert.deepEqual(await Promise.all([forward, offer, hub].map(({ stop }) => stop())), [0, 0, 0]);
  });

  test('expose serves, and stops, while nobody reads its log', async (t) => {
    await output('mkfifo', [path('log')]);
    const held = openSync(path('log'), constants.O_RDWR | constants.O_NONBLOCK);
    t.after(() => closeSync(held));
    assert.throws(() => {
      for (;;) writeSync(held, Buffer.alloc(4096));
    }, /EAGAIN/);
    const prefix = ['sh', '-c', 'exec "$@" 2>log', 'sh'];
    const expose = await start(t, `${EXPOSE} ${await target(t)}`, { prefix });
    const alice = await clientOf(t, 'alice', expose);
    for (let i = 0; i < 3; i++) await pinged(await alice(undefined));
    assert.equal(await expose.stop(), 0);
  });

  test('forward keeps its session only where it is private, and drops one that is stale', async (t) => {
    const server = await serve({ stateDir, onStream: (socket) => socket.resume().end('hello') });
    t.after(() => server.close());
    const runtime = temporaryFolder();
    const cache = join(runtime, 'mctiny');
    /** Resolves to whether it took an exchange. */
    async function exchanges(line = as('alice', server)) {
      const before = server.stats().answered[3];
      const command = [
        '-c',
        '"$@" </dev/null',
        'sh',
        process.execPath,
        CLI,
        'forward',
        ...line.split(' '),
      ];
      const env = { ...process.env, XDG_RUNTIME_DIR: runtime };
      assert.deepEqual(await run('sh', command, { cwd: folder, env }), {
        status: 0,
        stdout: 'hello',
        stderr: '',
      });
      // The server's figures come from another thread, and a request is answered after them.
      const pings = server.stats().answered.request;
      await probe.request('');
      await until(() => server.stats().answered.request > pings);
      return server.stats().answered[3] > before;
    }
    const probe = createClient(`udp://127.0.0.1:${server.port}`, { serverKey });
    t.after(() => probe.close());
    await probe.request('');
    await until(() => server.stats().answered.request > 0);

    chmodSync(runtime, 0o750);
    assert.deepEqual([await exchanges(), readdirSync(runtime)], [true, []]);
    chmodSync(runtime, 0o700);
    assert.deepEqual(
      [await exchanges(`server.pub 127.0.0.1:${server.port}`), readdirSync(runtime)],
      [true, []],
    );

    assert.equal(await exchanges(), true);
    const [alices, bobs] = ['alice', 'bob'].map(
      (name) => `${identity.fingerprint}-${fingerprints[name]}`,
    );
    const first = readFileSync(join(cache, alices));
    assert.equal(statSync(join(cache, alices)).mode & 0o777, 0o600);
    assert.equal(await exchanges(), false);
    assert.notDeepEqual(readFileSync(join(cache, alices)), first);

    // Without alice's key, her session is of no use.
    writeFileSync(join(cache, bobs), first);
    utimesSync(join(cache, alices), 0, new Date(Date.now() - 7 * 60_000));
    assert.deepEqual([await exchanges(as('bob', server)), readdirSync(cache)], [true, [bobs]]);
  });
});

test('through a warm forward, the first bytes wait for nothing from the server, and a lost spare is not used', async (t) => {
  const heard = [];
  const port = await target(t, (socket) =>
    socket.on('data', (bytes) => heard.push(`${bytes}`)).pipe(socket),
  );
  tap.target = (await start(t, `${EXPOSE} --service db=${port} --allow db=alice`)).port;
  // A spare is ready once it has sent its first record.
  const ready = new Set();
  tap.meddle = (wire) => {
    const note = framer(([type]) => type === FRAME.record && ready.add(wire));
    wire.up = (chunk) => (note(chunk), wire.toServer(chunk));
  };
  const forward = await start(t, `forward ${as('alice', new URL(url))} --service db --listen 0`);
  await until(() => ready.size >= 4);

  const withheld = [];
  const withhold = (wire) => (wire.down = (chunk) => withheld.push([wire, chunk]));
  tap.wires.forEach(withhold);
  tap.meddle = withhold;
  const socket = dial(forward);
  socket.write('first');
  await until(() => heard.length > 0);
  tap.meddle = undefined;
  for (const wire of tap.wires) wire.down = wire.toClient;
  for (const [wire, chunk] of withheld) wire.toClient(chunk);
  assert.equal(String(await once(socket, 'data')), 'first');

  // The connection roams, which shows that forward has seen the cut.
  for (const wire of tap.wires) wire.reset();
  await pinged(socket);
  await pinged(dial(forward));
  assert.deepEqual(heard, ['first', 'ping', 'ping']);
});

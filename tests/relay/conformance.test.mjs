// docs/relay.md's "Framing" and its limits, for mctiny-relay and for serve({ httpServer }) alike.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { on, once } from 'node:events';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { WebSocket } from 'ws';
import { connect, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { makeIdentity, startRelay } from '../support/programs.mjs';

const { stateDir, publicKeyPath } = await makeIdentity();
const serverKey = await loadServerKey(publicKeyPath);

const header = (value) => Buffer.of(value >> 8, value & 0xff);
const frame = (datagram) => Buffer.concat([header(datagram.length), datagram]);

/** A real hello, which a server answers as often as it is sent. */
async function captureHello() {
  const socket = createSocket('udp4');
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  const stop = new AbortController();
  const address = `udp://127.0.0.1:${socket.address().port}`;
  connect(address, { serverKey, signal: stop.signal }).catch(() => {});
  const [datagram] = await once(socket, 'message');
  stop.abort();
  socket.close();
  return frame(datagram);
}
const HELLO = await captureHello();

const FLAGS = {
  maxConnections: (value) => `--max-connections=${value}`,
  maxConnectionsPerAddress: (value) => `--max-connections-per-address=${value}`,
  maxBytes: (value) => `--max-bytes=${value}`,
  idleTimeoutMs: (value) => `--idle-timeout=${value}ms`,
};

const SUBJECTS = {
  async 'mctiny-relay'(t, { origins = [], trustedProxies = [], webSocketLimits = {} }) {
    const server = await serve({ stateDir });
    const flags = [
      ...origins.map((origin) => `--origin=${origin}`),
      ...trustedProxies.map((proxy) => `--trusted-proxy=${proxy}`),
      ...Object.entries(webSocketLimits).map(([name, value]) => FLAGS[name](value)),
    ];
    const relay = await startRelay(server.port, { flags });
    t.after(() => Promise.all([relay.stop('SIGKILL'), server.close()]));
    return { url: `ws://127.0.0.1:${relay.port}/`, stop: relay.stop };
  },

  async 'serve({ httpServer })'(t, options) {
    const httpServer = createServer();
    await once(httpServer.listen(0, '127.0.0.1'), 'listening');
    const server = await serve({ stateDir, httpServer, udp: false, ...options });
    t.after(() => Promise.all([server.close(), httpServer.close()]));
    return { url: `ws://127.0.0.1:${httpServer.address().port}/mctiny`, stop: server.close };
  },
};

async function visit({ url }, headers) {
  const socket = new WebSocket(url, { headers }).on('error', () => {});
  const messages = on(socket, 'message', { close: ['close'] });
  await once(socket, 'open');
  let unread = Buffer.alloc(0);
  /** A datagram's length, an error, or nothing at the end. */
  async function read() {
    while (unread.length < 2 || unread.length < 2 + (unread.readUint16BE() & 0x7fff)) {
      const { done, value } = await messages.next();
      if (done) return undefined;
      unread = Buffer.concat([unread, value[0]]);
    }
    const value = unread.readUint16BE();
    const body = unread.subarray(2, 2 + (value & 0x7fff));
    unread = unread.subarray(2 + body.length);
    return value & 0x8000 ? JSON.parse(body) : body.length;
  }
  const client = {
    socket,
    async answered(bytes = HELLO) {
      socket.send(bytes);
      assert.equal(typeof (await read()), 'number');
      return client;
    },
    /** Passes over replies. The error must be the last frame. */
    async refused(code, mentioning) {
      let next = 0;
      while (typeof next === 'number') next = await read();
      assert.equal(next?.code, code);
      assert.match(next.message, mentioning);
      assert.equal(await read(), undefined);
    },
    async isAdmitted() {
      socket.send(HELLO);
      const next = await read();
      socket.close();
      return typeof next === 'number';
    },
  };
  return client;
}

for (const [name, start] of Object.entries(SUBJECTS)) {
  describe(name, { concurrency: true }, () => {
    test('carries an exchange and a request', async (t) => {
      const session = await connect((await start(t, {})).url, { serverKey });
      assert.equal(Buffer.from(await session.request('ping')).toString(), 'ping');
      session.close();
    });

    test('sees no boundaries in messages, and passes over no-ops and junk', async (t) => {
      const client = await visit(await start(t, {}));
      const bytes = Buffer.concat([header(0), frame(Buffer.from('junk')), HELLO]);
      for (const byte of bytes.subarray(0, -1)) client.socket.send(Buffer.of(byte));
      await client.answered(Buffer.concat([bytes.subarray(-1), HELLO.subarray(0, 1)]));
      await client.answered(HELLO.subarray(1));
    });

    const ORIGINS = [
      {
        allowed: [
          'http://localhost:5173',
          'https://127.0.0.2',
          'http://[::1]:80',
          'http://app.localhost',
        ],
        denied: [
          'null',
          'https://example.org',
          'http://localhost.example.org',
          'http://127.0.0.1.example.org',
          'http://localhost@example.org',
          'http://notlocalhost',
          'file://',
        ],
      },
      {
        origins: ['HTTPS://Example.org:443/', 'http://example.org:8080', 'app://mctiny'],
        allowed: ['https://example.org', 'http://example.org:8080', 'app://mctiny'],
        denied: [
          'http://example.org',
          'https://example.org:8080',
          'https://a.example.org',
          'http://localhost',
          '*',
          'app://other',
          '<'.repeat(9000),
        ],
      },
      { origins: ['*'], allowed: ['null', 'https://example.org'], denied: [] },
    ];
    for (const { origins, allowed, denied } of ORIGINS) {
      test(`checks origins against ${origins ?? 'its default'}`, async (t) => {
        const subject = await start(t, { origins });
        for (const headers of [{}, ...allowed.map((origin) => ({ origin }))])
          assert.ok(await (await visit(subject, headers)).isAdmitted(), headers.origin);
        for (const origin of denied) {
          const client = await visit(subject, { origin });
          client.socket.send(HELLO);
          await client.refused('origin-not-allowed', /origin/);
        }
      });
    }

    for (const [limit, message] of Object.entries({
      maxConnections: /is at its limit of 2/,
      maxConnectionsPerAddress: /this address .* limit of 2/,
    })) {
      test(`keeps to ${limit}, and frees a place`, async (t) => {
        const subject = await start(t, { webSocketLimits: { [limit]: 2 } });
        const first = await (await visit(subject)).answered();
        await (await visit(subject)).answered();
        const forged = { 'x-forwarded-for': '192.0.2.1' };
        await (await visit(subject, forged)).refused('too-many-connections', message);
        first.socket.close();
        while (!(await (await visit(subject)).isAdmitted()));
      });
    }

    test("counts a trusted proxy's clients by their address or /64", async (t) => {
      const webSocketLimits = { maxConnectionsPerAddress: 1 };
      const subject = await start(t, { trustedProxies: ['127.0.0.0/8'], webSocketLimits });
      for (const [forwarded, fits] of [
        ['192.0.2.1', true],
        ['192.0.2.2, 127.0.0.9', true],
        ['192.0.2.3, 192.0.2.1', false],
        ['[::ffff:192.0.2.2]:3', false],
        ['2001:db8::1', true],
        ['2001:DB8:0:0:5::2', false],
        ['2001:db8:0:1::1', true],
      ]) {
        const client = await visit(subject, { 'x-forwarded-for': forwarded });
        await (fits ? client.answered() : client.refused('too-many-connections', /address/));
      }
    });

    test('ends a connection at its byte limit, no-ops included', async (t) => {
      const subject = await start(t, { webSocketLimits: { maxBytes: HELLO.length } });
      const client = await (await visit(subject)).answered();
      client.socket.send(header(0));
      await client.refused('byte-limit', new RegExp(`${HELLO.length} bytes`));
    });

    test('refuses a frame that is too large, and a carrier that is not on offer', async (t) => {
      const subject = await start(t, {});
      for (const [bytes, code, mentioning] of [
        [header(1233), 'frame-too-large', /1233/],
        [header(0x8001), 'frame-too-large', /32769/],
        [Buffer.concat([header(0), header(0x4001)]), 'frame-too-large', /16385/],
        [header(0x4001), 'streams-disabled', /--streams|onStream/],
      ]) {
        const client = await visit(subject);
        client.socket.send(bytes);
        await client.refused(code, mentioning);
      }
    });

    test('ends an idle connection', async (t) => {
      const subject = await start(t, { webSocketLimits: { idleTimeoutMs: 1000 } });
      await (await visit(subject)).refused('idle', /1s/);
    });

    test('says when it stops', async (t) => {
      const subject = await start(t, {});
      const client = await (await visit(subject)).answered();
      await Promise.all([subject.stop(), client.refused('shutting-down', /stopping/)]);
    });
  });
}

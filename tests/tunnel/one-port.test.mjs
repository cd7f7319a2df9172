// PostgreSQL, OpenSSH, nginx and a machine behind NAT, all on one port, as docs/tunnels.md sets them up.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { makeCertificate } from '../support/certificate.mjs';
import { CLI, makeIdentity, temporaryFolder } from '../support/programs.mjs';
import { documented, makeFolder, startDaemon } from './daemons.mjs';
import { createHost, createHosts, wireUp } from './hosts.mjs';
import { startNginx, startPostgres, startSshd } from './servers.mjs';

const FAR_IPV6 = '2001:db8::1';
/** Each exchange sends one. */
const ONE_TIME_KEY_BYTES = 1_047_319;
const FAR_FROM_HOME = '198.51.100.1';

const GET = `require('node:http').get(process.argv[1], (answer) => answer.pipe(process.stdout))`;

test('one port', { timeout: 500_000 }, async (t) => {
  const { near, far } = await createHosts(t);
  const home = await createHost(t, '198.51.100.2');
  await wireUp('line', [home], [far, FAR_FROM_HOME]);
  await far.ip(`address add ${FAR_IPV6}/64 dev wire nodad`);
  await near.ip('address add 2001:db8::2/64 dev wire nodad');

  const identity = await makeIdentity();
  const { path, write, fingerprints } = await makeFolder(identity);
  symlinkSync(identity.stateDir, path('state'));
  const { key, certPath } = await makeCertificate(far.address);
  const sockets = temporaryFolder();
  const [userKey] = await Promise.all([
    startSshd(far),
    startPostgres(far, sockets),
    startNginx(
      far,
      443,
      `server { listen 127.0.0.1:8080 proxy_protocol; return 200 "hello, $proxy_protocol_addr"; }
       server { listen 443 ssl; ssl_certificate ${certPath}; ssl_certificate_key ${write('tls.key', key)};
         ${documented('nginx', 'location')} }`,
    ),
    startNginx(home, 445, 'server { listen 127.0.0.1:445; return 200 "at home"; }'),
  ]);

  const configured = (host, command, change, name = command) => {
    const config = write(`${name}.toml`, change(documented('toml', `# ${command}.toml`)));
    return startDaemon(t, [command, '--config', config], { prefix: host.prefix });
  };
  const startHub = () =>
    configured(far, 'expose', (text) => text.replace('/run/postgresql', sockets));
  const startOffer = () =>
    configured(home, 'offer', (text) => text.replace('example.org', FAR_FROM_HOME));
  let hub = await startHub();
  const callers = {};
  for (const name of ['alice', 'bob', 'carol']) {
    const own = (text) =>
      text
        .replace('example.org', far.address)
        .replace('alice', name)
        .replace(/\d{4,}$/gm, '0');
    const forward = await configured(near, 'forward', own, name);
    callers[name] = {};
    for (const service of ['db', 'web', 'nas'])
      callers[name][service] = (await forward.prints({ service })).port;
  }

  const runtime = temporaryFolder();
  function ssh(name, host) {
    const config = documented('text', 'ProxyCommand')
      .replace('ssh.example.org', host)
      .replace('mctiny forward', `'${process.execPath}' '${CLI}' forward`)
      .replace('/path/to/server.pub', path('server.pub'))
      .replace('~/.mctiny/laptop.key', path(`${name}.key`));
    const settings = [
      'StrictHostKeyChecking=no',
      'UserKnownHostsFile=/dev/null',
      'LogLevel=ERROR',
      'BatchMode=yes',
    ];
    const flags = [
      '-F',
      write(`${name}.ssh`, config),
      '-i',
      userKey,
      ...settings.map((each) => `-o${each}`),
    ];
    return ['env', `XDG_RUNTIME_DIR=${runtime}`, 'ssh', ...flags, 'tester@example'];
  }
  const psql = (port) => ['psql', '-XqAt', `postgres://postgres@127.0.0.1:${port}?sslmode=disable`];
  const get = (port) => near.run(process.execPath, '-e', GET, `http://127.0.0.1:${port}/`);

  await t.test('three callers get what their rights allow, and no more', async () => {
    const got = {};
    for (const [name, ports] of Object.entries(callers)) {
      const results = await Promise.all([
        near.run(...psql(ports.db), '-c', 'SELECT 6 * 7'),
        near.run(...ssh(name, far.address), '-n', 'echo in'),
        get(ports.web),
      ]);
      got[name] = results.map(({ status, stdout }) => status === 0 && stdout.trim());
    }
    const page = `hello, ${near.address}`;
    assert.deepEqual(got, {
      alice: ['42', 'in', page],
      bob: ['42', false, page],
      carol: [false, false, page],
    });
    for (const [client, service] of [
      ['bob', 'ssh'],
      ['carol', 'ssh'],
      ['carol', 'db'],
    ])
      await hub.logs({
        event: 'refused',
        client,
        service,
        address: near.address,
        reason: 'SERVICE_FORBIDDEN',
      });
  });

  await t.test('revoking one right ends only those streams', async () => {
    const sessions = [
      psql(callers.alice.db),
      psql(callers.bob.db),
      [...ssh('alice', far.address), 'cat'],
    ];
    const [alices, bobs, shell] = sessions.map((command) => near.spawn(...command));
    async function answers({ stdin, stdout }) {
      stdin.write('SELECT 7;\n');
      assert.match(String(await once(stdout, 'data')), /7/);
    }
    await Promise.all([alices, bobs, shell].map(answers));
    write(
      'expose.toml',
      readFileSync(path('expose.toml'), 'utf8').replace('"alice", "bob"', '"bob"'),
    );
    await hub.reload();
    await hub.logs({
      event: 'cut-off',
      client: 'alice',
      service: 'db',
      fingerprint: fingerprints.alice,
    });
    alices.stdin.end('SELECT 7;\n');
    assert.equal(await alices.exited, 2, "psql's status for a lost connection");
    await Promise.all([bobs, shell].map(answers));
    for (const { stdin } of [bobs, shell]) stdin.end();
    assert.deepEqual([await bobs.exited, await shell.exited], [0, 0]);
    assert.deepEqual(
      hub.log.filter(({ event, client }) => event === 'cut-off' && client !== 'alice'),
      [],
    );
  });

  await t.test(
    'a machine that accepts no connection is reached, across a restart of each end',
    async () => {
      let offer = await startOffer();
      assert.deepEqual((await home.output('ss', '-Hltn')).match(/[\d.]+:\d+/g), ['127.0.0.1:445']);
      assert.match(
        (await near.run(process.execPath, '-e', GET, `http://${home.address}:445`)).stderr,
        /ENETUNREACH/,
      );
      assert.equal((await get(callers.alice.nas)).stdout, 'at home');
      assert.match((await get(callers.bob.nas)).stderr, /ECONNRESET/);

      for (const signal of ['SIGKILL', 'SIGTERM']) {
        await offer.stop(signal);
        offer = await startOffer();
        assert.equal((await get(callers.alice.nas)).stdout, 'at home');
        await hub.stop(signal);
        const printed = offer.printed.length;
        hub = await startHub();
        await offer.prints({ service: 'nas' }, printed);
        assert.equal((await get(callers.alice.nas)).stdout, 'at home');
      }
      await offer.stop();
    },
  );

  await t.test('twenty logins to an IPv6 address cost one exchange', async () => {
    const bytesIn = async () =>
      Number(/Ip6InOctets\s+(\d+)/.exec(await far.output('cat', '/proc/net/snmp6'))[1]);
    async function bytesFor(logins) {
      const before = await bytesIn();
      for (let i = 0; i < logins; i++)
        assert.equal(await near.output(...ssh('alice', FAR_IPV6), '-n', 'echo in'), 'in\n');
      return (await bytesIn()) - before;
    }
    // The hub has restarted, so the session of the earlier logins is of no use.
    assert.ok((await bytesFor(1)) > ONE_TIME_KEY_BYTES);
    assert.ok((await bytesFor(19)) < ONE_TIME_KEY_BYTES);

    const overIpv6 = (text) =>
      text.replace('example.org', `[${FAR_IPV6}]`).replace(/\d{4,}$/gm, '0');
    const forward = await configured(near, 'forward', overIpv6, 'ipv6');
    const { port } = await forward.prints({ service: 'web' });
    assert.equal((await get(port)).stdout, 'hello, 2001:db8::2', 'the PROXY header has it too');
  });

  await t.test("behind nginx's HTTPS, expose needs no relay and no port of its own", async () => {
    await hub.stop();
    const lines = documented('sh', '--websocket')
      .replace('~/.mctiny/tunnel', identity.stateDir)
      .replace('~/.mctiny/laptop.key', 'bob.key')
      .replace('example.org', far.address)
      .split('\n')
      .map((line) => line.split(' ').slice(1));
    const env = { PATH: process.env.PATH, NODE_EXTRA_CA_CERTS: certPath };
    const expose = await startDaemon(t, lines[0], { prefix: far.prefix, cwd: path('.') });
    const forward = await startDaemon(t, lines[1], { prefix: near.prefix, cwd: path('.'), env });
    assert.equal(await near.output(...psql(forward.port), '-c', 'SELECT 6 * 7'), '42\n');
    await expose.logs({ event: 'admitted', client: 'bob', address: near.address });
    assert.doesNotMatch(await far.output('ss', '-Hltun'), /:4433/);
    assert.equal(await expose.stop(), 0);
  });
});

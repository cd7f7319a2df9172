// What scripts and monitors rely on: commands, flags, JSON fields, routes and metrics, a fact a line.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { exportIdentity, redisCookieKeys, serve } from 'mctiny/server';
import { startRedis } from '../redis/redis-servers.mjs';
import { closedPort } from '../support/ports.mjs';
import { binary, CLI, makeIdentity, output, start, startRelay } from '../support/programs.mjs';
import { startServer, temporaryFolder } from '../support/programs.mjs';

const PROGRAMS = ['master', 'rotate', 'server', 'client', 'relay'].map((name) => `mctiny-${name}`);
const RELAY_ROUTES = ['/', '/.well-known/mctiny-relay', '/healthz', '/metrics'];

const mctiny = (...args) => output(process.execPath, [CLI, ...args]);

function flagsIn(name, help) {
  const flags = [...help.matchAll(/^ +(?:-\w, )?(--[\w-]+)( \S)?/gm)];
  return flags.map(([, flag, value]) => `${name} ${flag}${value ? ' VALUE' : ''}`);
}

/** `added` are the tests' own fields, and no part of a program's output. */
function fieldsOf(name, object, ...added) {
  return Object.entries(object)
    .filter(([field, value]) => typeof value !== 'function' && !added.includes(field))
    .map(([field, value]) => `${name} gives ${field}: ${typeof value}`);
}

function metricsIn(name, text) {
  return (text.match(/(?<=^# TYPE ).*/gm) ?? []).map((metric) => `${name} gives ${metric}`);
}

async function describeFlags(program) {
  return flagsIn(program, await output(binary(program), ['--help']));
}

async function describeCommands() {
  const commands = (await mctiny('--help')).match(/(?<=^ {2})[\w-]+/gm);
  const describe = async (command) => [
    `mctiny ${command}`,
    ...flagsIn(`mctiny ${command}`, await mctiny(command, '--help')),
  ];
  return (await Promise.all(commands.map(describe))).flat();
}

async function describeRoute(port, route) {
  const response = await fetch(`http://127.0.0.1:${port}${route}`);
  const [name, body] = [`mctiny-relay GET ${route}`, await response.text()];
  return [
    `${name} answers ${response.status}`,
    ...(body.startsWith('{') ? fieldsOf(name, JSON.parse(body)) : []),
    ...metricsIn(name, body),
  ];
}

async function describeRunningPrograms({ stateDir, ...identity }) {
  const server = await startServer(stateDir);
  const relay = await startRelay(server.port);
  try {
    const keyPath = join(temporaryFolder(), 'client.key');
    await mctiny('client-key', keyPath);
    const flags = ['--json', '--print-key', '--request', 'hello', '--client-key', keyPath];
    const args = [...flags, identity.publicKeyPath, '127.0.0.1', String(server.port)];
    const routes = await Promise.all(RELAY_ROUTES.map((route) => describeRoute(relay.port, route)));
    return [
      ...fieldsOf('mctiny-master --json', identity),
      ...fieldsOf('mctiny-server --json', server, 'pid', 'url'),
      ...fieldsOf('mctiny-relay', relay, 'pid'),
      ...fieldsOf('mctiny-client --json', JSON.parse(await output(binary('mctiny-client'), args))),
      ...fieldsOf('mctiny connect --json', JSON.parse(await mctiny('connect', ...args))),
      ...routes.flat(),
    ];
  } finally {
    await Promise.all([relay.stop(), server.stop()]);
  }
}

/** Nothing connects to either, so neither dials its target. */
async function describeTunnel({ stateDir, publicKeyPath }) {
  const describe = async (command, ...args) => {
    const program = await start(process.execPath, [
      CLI,
      command,
      ...args,
      '--listen',
      '0',
      '--json',
    ]);
    await program.stop();
    return fieldsOf(`mctiny ${command} --json`, program, 'pid');
  };
  const target = String(await closedPort());
  return [
    ...(await describe('expose', stateDir, target, '--anyone')),
    ...(await describe('forward', publicKeyPath, `127.0.0.1:${target}`)),
  ];
}

async function describeService({ stateDir, publicKeyPath, fingerprint }) {
  const httpServer = createServer((_, response) => response.writeHead(404).end());
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  const cleanUps = [];
  const redis = new Redis((await startRedis({ after: (step) => cleanUps.push(step) })).url);
  const server = await serve({
    identity: await exportIdentity(stateDir),
    cookieKeys: redisCookieKeys(redis),
    httpServer,
    publicKeys: [publicKeyPath],
    onStream() {},
  });
  try {
    const url = `http://127.0.0.1:${httpServer.address().port}/mctiny/${fingerprint}`;
    const { status } = await fetch(url, { method: 'HEAD' });
    const samples = server.metrics().match(/^\w+\{.*\}/gm);
    return [
      `serve() HEAD /mctiny/FINGERPRINT answers ${status}`,
      ...metricsIn('serve()', server.metrics()),
      ...samples.map((sample) => `serve() gives ${sample.replace(fingerprint, 'FINGERPRINT')}`),
    ];
  } finally {
    await server.close();
    httpServer.close().closeAllConnections();
    redis.disconnect();
    for (const step of cleanUps.reverse()) await step();
  }
}

export async function describePrograms() {
  const identity = await makeIdentity();
  const parts = [
    ...PROGRAMS.map(describeFlags),
    describeCommands(),
    ...[describeRunningPrograms, describeTunnel, describeService].map((each) => each(identity)),
  ];
  return (await Promise.all(parts)).flat();
}

import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { openTicket } from 'mctiny/server';
import { filesUnder } from '../../scripts/lib/stamps.mjs';
import { output, ROOT, start, temporaryFolder } from '../support/programs.mjs';

/** Builds examples/client.c with only what is under `prefix`, and runs it against that server. */
export async function checkInstalledExample(prefix) {
  const [client, stateDir] = ['client', 'state'].map((name) => join(temporaryFolder(), name));
  const pkgConfigFile = filesUnder(prefix).find((path) => path.endsWith('mctiny.pc'));
  const env = { ...process.env, PKG_CONFIG_PATH: dirname(pkgConfigFile) };
  const flags = await output('pkg-config', ['--cflags', '--libs', 'mctiny'], { env });
  const source = [join(ROOT, 'examples/client.c'), '-Wall', '-Wextra', '-Werror'];
  await output('cc', [...source, ...flags.trim().split(/\s+/), '-o', client]);

  const identity = JSON.parse(
    await output(join(prefix, 'bin/mctiny-master'), [
      '--json',
      '--cookie-keys',
      'directory',
      stateDir,
    ]),
  );
  const listen = [stateDir, '127.0.0.1', '0', '--json', '--exit-with-stdin'];
  const server = await start(join(prefix, 'bin/mctiny-server'), listen);
  try {
    const printed = await output(client, [identity.publicKeyPath, '127.0.0.1', `${server.port}`]);
    const [, ticket, exported] = printed.match(/^ticket (\w+)\nexported (\w+)\n$/);
    const opened = await openTicket(stateDir, Buffer.from(ticket, 'hex'));
    assert.equal(opened.fingerprint, identity.fingerprint);
    assert.equal(Buffer.from(opened.exportKey('example')).toString('hex'), exported);
  } finally {
    await server.stop();
  }
}

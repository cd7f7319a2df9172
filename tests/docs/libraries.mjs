// A project that holds the files of docs/libraries.md, and the keys that they expect.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateClientKey } from 'mctiny';
import { createIdentity, serve } from 'mctiny/server';
import { output, ROOT, start, temporaryFolder } from '../support/programs.mjs';
import { blocksIn } from './pages.mjs';

const PAGE = 'docs/libraries.md';
const PACKAGES = ['@grpc', 'axios', 'got', 'pg', 'undici', 'ws'];

const codeOf = (name) => blocksIn(PAGE, 'mjs').find((code) => code.startsWith(`// ${name}\n`));

export async function followGuide() {
  const cwd = temporaryFolder();
  const env = { HOME: cwd, USERPROFILE: cwd };
  const write = (name, text) => writeFileSync(join(cwd, name), text, { mode: 0o600 });
  for (const folder of ['node_modules', '.mctiny']) mkdirSync(join(cwd, folder));
  symlinkSync(ROOT, join(cwd, 'node_modules/mctiny'));
  for (const name of PACKAGES)
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  const stateDir = join(cwd, '.mctiny/api');
  symlinkSync((await createIdentity(stateDir)).publicKeyPath, join(cwd, 'server.pub'));
  const key = await generateClientKey();
  write('.mctiny/billing.key', key.toText());
  write('clients.txt', `${key.fingerprint} billing\n`);
  write('who.proto', blocksIn(PAGE, 'proto')[0]);

  return {
    options: { cwd, env },
    /** Runs one of the page's servers, on a free port. */
    async start(t, name, edit = (code) => code) {
      write('listen.mjs', codeOf('listen.mjs').replace('4433', '0'));
      const code = edit(codeOf(name)).replace('await listen', 'const { port } = await listen');
      write(name, `${code}console.log(JSON.stringify({ port }));`);
      const server = await start(process.execPath, [name], { cwd, env });
      t.after(() => server.stop());
      return server;
    },
    async serve(t, onStream) {
      const server = await serve({ stateDir, clients: { billing: key.fingerprint }, onStream });
      t.after(() => server.close());
      return server;
    },
    /** It must end by itself, and print what its comments say. */
    async run(name, port) {
      for (const file of ['client.mjs', name])
        write(file, codeOf(file).replace(/4433|50051/, port));
      const promised = [...codeOf(name).matchAll(/console\.log\(.*; \/\/ (.*)$/gm)];
      const printed = await output(process.execPath, [name], { cwd, env });
      assert.ok(promised.length > 0);
      assert.equal(printed, promised.map(([, line]) => `${line}\n`).join(''));
    },
  };
}

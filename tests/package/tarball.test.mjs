// The tarball from `npm pack`, as a user without a compiler meets it.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { FULL_RELEASES } from '../compatibility/releases.mjs';
import { linksIn } from '../docs/pages.mjs';
import { pack } from '../../scripts/lib/pack.mjs';
import { installNode, NODE_VERSIONS } from '../../scripts/lib/tools.mjs';
import { output, ROOT, run } from '../support/programs.mjs';
import { checkDemo, checkExchange, checkPrograms, install, withoutPrebuilds } from './project.mjs';

/** The step that CHANGELOG.md gives. */
const upgraded = (source) => source.replace('maxDetachedBytes', 'maxBufferedBytes');

const tool = (name) => join(ROOT, 'node_modules/.bin', name);

const { tarball, files: packed } = pack();
const project = await install(tarball);

test('it installs with no install script', () => {
  const { packages } = JSON.parse(readFileSync(join(project.cwd, 'package-lock.json')));
  assert.ok('node_modules/mctiny' in packages);
  for (const [name, entry] of Object.entries(packages)) assert.ok(!entry.hasInstallScript, name);
});

test('it carries its licences, and no sources or tests', () => {
  const paths = packed.map(({ path }) => path);
  for (const path of ['LICENSE', 'THIRD-PARTY-NOTICES.md']) assert.ok(paths.includes(path), path);
  for (const path of paths)
    assert.match(path, /^((dist|prebuilds|docs|examples|server\/deploy)\/|[^/]+$)/);
});

test('every link in its pages leads to something that it carries', () => {
  const paths = packed.map(({ path }) => path);
  const carries = (target) => paths.some((path) => join(path, '/').startsWith(join(target, '/')));
  const links = paths.filter((path) => path.endsWith('.md')).flatMap(linksIn);
  assert.ok(links.length > 0);
  assert.deepEqual(
    links.filter(({ target }) => !carries(target)),
    [],
  );
});

test('the oldest Node that is tested is the one that `engines` names', () => {
  const { engines } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  assert.equal(engines.node, `>=${NODE_VERSIONS[0].replace(/\.\d+$/, '')}`);
});

for (const version of NODE_VERSIONS) {
  for (const file of ['import.mjs', 'require.cjs']) {
    test(`${file} works on Node ${version}`, () =>
      checkExchange([installNode(version), file], project, 'native'));
  }
}

test('its programs run', () => checkPrograms(project));

test('npx mctiny demo serves its page', () => checkDemo(project));

test('on a platform without prebuilds', async (t) => {
  const bare = withoutPrebuilds(project);

  await t.test('the library falls back to WASM', () =>
    checkExchange(['node', 'import.mjs'], bare, 'wasm'),
  );

  await t.test('a command names the program that it lacks', async () => {
    for (const [args, missing] of [
      [['serve', 'state'], 'mctiny-server'],
      [['relay', '--upstream', '127.0.0.1:4433'], 'mctiny-relay'],
    ]) {
      const { status, stderr } = await run('node_modules/.bin/mctiny', args, bare);
      assert.equal(status, 111);
      assert.match(stderr, new RegExp(`^.*no ${missing} for ${process.platform}-.*\n$`));
    }
  });
});

test('publint has nothing to say', async () => {
  assert.match(await output(tool('publint'), ['run', '--strict', tarball]), /All good/);
});

test('arethetypeswrong finds no problem', async () => {
  assert.match(await output(tool('attw'), ['--no-definitely-typed', tarball]), /No problems/);
});

test('what compiled against any release still compiles', async (t) => {
  mkdirSync(join(project.cwd, 'node_modules/@types'));
  symlinkSync(
    join(ROOT, 'node_modules/@types/node'),
    join(project.cwd, 'node_modules/@types/node'),
  );

  async function typeCheck(copies, settings) {
    const files = FULL_RELEASES.flatMap(({ version, path }) =>
      copies.map((name) => {
        const file = `${version}-${name}`;
        const source = readFileSync(path(name.replace(/\.[cm]ts$/, '.ts')), 'utf8');
        writeFileSync(join(project.cwd, file), upgraded(source));
        return file;
      }),
    );
    const compilerOptions = { strict: true, noEmit: true, skipDefaultLibCheck: true, ...settings };
    writeFileSync(join(project.cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
    await output(tool('tsc'), ['-p', project.cwd]);
  }

  await t.test('for Node, as ESM and CommonJS, without the DOM', () =>
    typeCheck(['client.mts', 'client.cts', 'server.mts', 'server.cts'], {
      module: 'node16',
      lib: ['es2022'],
      types: ['node'],
    }),
  );

  await t.test("for a browser, without Node's types", () =>
    typeCheck(['client.mts'], {
      module: 'preserve',
      customConditions: ['browser'],
      lib: ['es2022', 'dom'],
      types: [],
    }),
  );
});

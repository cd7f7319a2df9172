// The examples run, the links lead somewhere, and every public name is documented.
import assert from 'node:assert/strict';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import {
  CLI,
  makeIdentity,
  output,
  ROOT,
  start,
  startServer,
  temporaryFolder,
} from '../support/programs.mjs';
import { blocksIn, linksIn, PAGES, read } from './pages.mjs';

/** A block that begins with its file's name needs the rest of its guide, and has a test of its own. */
const isWholeProgram = (code) => !/^\/\/ [\w/]+\.mjs$/m.test(code);

function projectFolder() {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/mctiny'));
  symlinkSync(join(ROOT, 'node_modules/express'), join(cwd, 'node_modules/express'));
  return cwd;
}

async function assertPrintsItsComments(code, cwd, url, env) {
  writeFileSync(join(cwd, 'example.mjs'), code.replaceAll('udp://127.0.0.1:4433', url));
  const lines = (await output(process.execPath, ['example.mjs'], { cwd, env })).split('\n');
  for (const [, promised] of code.matchAll(/^console\.log\(.*; \/\/ (.*)$/gm))
    assert.ok(lines.includes(promised), promised);
}

test('examples/service.mjs answers its requests', async () => {
  const lines = (await output(process.execPath, [join(ROOT, 'examples/service.mjs')]))
    .trim()
    .split('\n');
  assert.deepEqual(
    lines.map((line) => JSON.parse(line).inStock),
    [3, 0, null],
  );
});

test('examples/http-ticket.mjs accepts only a ticket with its proof', async () => {
  const shown = await output(process.execPath, [join(ROOT, 'examples/http-ticket.mjs')]);
  assert.equal(
    shown,
    '/account 200 welcome, alice\n/admin 401 wrong proof\n/account 401 bad ticket\n',
  );
});

test("the manual's JavaScript runs, and prints what its comments say", async (t) => {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const server = await startServer(stateDir);
  t.after(() => server.stop());
  const examples = PAGES.flatMap((page) => blocksIn(page, 'js')).filter(isWholeProgram);
  assert.ok(examples.length >= 3);

  for (const code of examples) {
    const cwd = projectFolder();
    copyFileSync(publicKeyPath, join(cwd, 'server.pub'));
    await assertPrintsItsComments(code, cwd, server.url);
    assert.deepEqual(readdirSync(cwd).sort(), ['example.mjs', 'node_modules', 'server.pub']);
  }
});

test('protecting-an-api.md: the server names its caller', async (t) => {
  const cwd = projectFolder();
  const env = { ...process.env, HOME: temporaryFolder() };
  const [setUp] = blocksIn('docs/protecting-an-api.md', 'sh');
  const [backEnd, ...callers] = blocksIn('docs/protecting-an-api.md', 'js');
  const command = `"${process.execPath}" "${CLI}"`;
  const script = setUp.replaceAll('npx mctiny', command);
  await output('sh', ['-ec', script], { cwd, env });
  // Typed a second time, its commands refuse, and must leave a list that the server accepts.
  await output('sh', ['-c', `${script}true`], { cwd, env });
  writeFileSync(
    join(cwd, 'server.mjs'),
    `${backEnd.replace('4433', '0').replace('await serve', 'const { port } = await serve')}
    console.log(JSON.stringify({ port }));`,
  );
  const server = await start(process.execPath, ['server.mjs'], { cwd, env });
  t.after(() => server.stop());
  assert.equal(callers.length, 2);
  for (const caller of callers)
    await assertPrintsItsComments(caller, cwd, `udp://127.0.0.1:${server.port}`, env);
});

test('every relative link leads to a file, and to a heading in it', () => {
  const anchors = (page) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  for (const { page, target, anchor } of PAGES.flatMap(linksIn)) {
    assert.ok(existsSync(join(ROOT, target)), `${page}: ${target}`);
    if (anchor) assert.ok(anchors(target).includes(anchor), `${page}: ${target}#${anchor}`);
  }
});

test('every test and C source that a page names is there', () => {
  for (const page of PAGES)
    for (const [, path] of read(page).matchAll(/`((?:tests|native)\/[\w./-]+)`/g))
      assert.ok(existsSync(join(ROOT, path)), `${page}: ${path}`);
});

test('docs/api.md names every export, member and error code', () => {
  const entries = ['index.d.ts', 'server/index.d.ts', 'testing/index.d.ts'].map((name) =>
    join(ROOT, 'dist/node', name),
  );
  const program = ts.createProgram(entries, { types: [] });
  const checker = program.getTypeChecker();
  const exported = entries.flatMap((entry) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))),
  );
  // Only what a section writes as code counts, and a member only where its type is named.
  const sections = read('docs/api.md')
    .split(/^#{2,3} /m)
    .map(
      (text) =>
        new Set(
          text
            .match(/```[^]*?```|`[^`]+`/g)
            ?.join(' ')
            .match(/\w+/g),
        ),
    );
  const isNamed = (...names) => sections.some((words) => names.every((name) => words.has(name)));

  const members = exported.flatMap((symbol) => {
    const own = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    return [...(own.members?.keys() ?? [])]
      .filter((name) => !name.startsWith('__') && `${symbol.name}.${name}` !== 'McTinyError.name')
      .map((name) => [symbol.name, name]);
  });
  const codes = read('dist/node/shared/errors.d.ts').match(/(?<=')[A-Z_]+(?=')/g);
  const wanted = [
    ...exported.map(({ name }) => [name]),
    ...members,
    ...codes.map((code) => ['ErrorCode', code]),
  ];
  assert.ok(members.length > 100);
  assert.ok(!isNamed('KeyPoolOptions', 'ticket'), "another type's member does not count");
  assert.deepEqual(
    wanted.filter((names) => !isNamed(...names)).map((names) => names.join('.')),
    [],
  );
});

test('every file that docs/architecture.md names exists', () => {
  const paths = read('docs/architecture.md').match(/(?<=`)[\w/-]+\/[\w.-]*(?=`)/g);
  assert.ok(paths.length > 50);
  const folderOf = (path) => (/^(\/|native\/|lib\/)/.test(path) ? '' : 'lib/src');
  const missing = paths.filter((path) => !existsSync(join(ROOT, folderOf(path), path)));
  assert.deepEqual(missing, []);
});

// A release may add to the public interfaces, but may remove or change only what it lists in withdrawn/.
// tests/package compiles each release's client.ts and server.ts against the installed package.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { buildAndRun } from './c-interface.mjs';
import { describePrograms } from './program-interface.mjs';
import { FULL_RELEASES } from './releases.mjs';
import { describeTypes } from './type-interface.mjs';

const WITHDRAWN = new URL('withdrawn/', import.meta.url);

const withdrawnAfter = (version) =>
  readdirSync(WITHDRAWN)
    .filter((name) => name.localeCompare(`${version}.txt`, 'en', { numeric: true }) > 0)
    .flatMap((name) => readFileSync(new URL(name, WITHDRAWN), 'utf8').split('\n'));

function assertKept(name, today) {
  for (const { version, path } of FULL_RELEASES) {
    const promised = readFileSync(path(name), 'utf8').trim().split('\n');
    const excused = withdrawnAfter(version);
    const lost = promised.filter((fact) => !today.includes(fact) && !excused.includes(fact));
    assert.deepEqual(lost, [], `${version} had these:\n${lost.join('\n')}`);
  }
}

test('every TypeScript name keeps its type', () => assertKept('types.txt', describeTypes()));

test('every command, flag, JSON field and route remains', async () =>
  assertKept('programs.txt', await describePrograms()));

test('every C function, constant and layout remains', async () => {
  const subjectOf = (line) =>
    /^SAME\((.*), \d+\);$|^\w.*? (mctiny_\w+)\(/.exec(line)?.slice(1).join('');
  for (const { version, path } of FULL_RELEASES) {
    const excused = withdrawnAfter(version);
    const isKept = (line) => !excused.includes(subjectOf(line));
    await buildAndRun(
      readFileSync(path('header.txt'), 'utf8').split('\n').filter(isKept).join('\n'),
    );
  }
});

// Holds the ProVerif model to the C core, without running ProVerif. If a label or a hash's inputs
// change in the core, change proof/model to match, and run `npm run prove`.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assemble, judge, readModel, readRuns } from '../../scripts/prove.mjs';
import { ROOT, run } from '../support/programs.mjs';

/** Labels of the core that the model does not use, by the reason. */
const NOT_MODELLED = {
  'the model takes these values to be fresh and independent': [
    'new ring',
    'responder seed',
    'block nonce seed',
    'hedge',
    'handover generation',
    'handover coins',
    'mceliece identity',
    'ml-kem identity',
    'x25519 identity',
  ],
  'the model takes SIV to be an ideal box': ['ticket tag', 'ticket pad', 'saved tag', 'saved pad'],
  'checksums of secrets that never travel': ['client key check'],
  'the proof ends at the exporter': ['export', 'session tag'],
  'the proof covers no McEliece-mode session': ['mceliece request ticket'],
};

/** The model's names for hash inputs, where the core spells them otherwise than in snake case. */
const SPELLINGS = {
  version: ['VERSION'],
  S: ['transport_key'],
  Z: ['mceliece_key'],
  N: ['nonce_base'],
  c: ['syndrome'],
  ek: ['public_key'],
  ct: ['ciphertext'],
  ss: ['shared'],
  hs: ['secret'],
  X: ['x25519_public_key'],
  dh: ['x25519'],
  ekHash: ['mlkem_key_hash'],
  clientFingerprint: ['fingerprint'],
  ciphertext: ['mceliece_ciphertext'],
  mlkemStatic: ['mlkem_static.shared'],
  staticDigest: ['mlkem_static.digest'],
  mlkemOneTime: ['mlkem_one_time.shared'],
  oneTimeDigest: ['mlkem_one_time.digest'],
  cookieKey: ['key'],
  ticket: ['box_and_ticket'],
  session: ['exporter'],
  savingSecret: ['secret'],
  asked: ['request'],
  prefix: ['bytes'],
  opening: ['frame'],
  address: ['bytes'],
};

/** The structs that the core hashes whole, by the name of the variable or field. */
const STRUCTS = {
  inputs: 'hybrid_inputs',
  client: 'client_inputs',
  mlkem_static: 'mlkem_secret',
  mlkem_one_time: 'mlkem_secret',
};

const core = ['files', 'handshake', 'keys', 'session', '.']
  .map((folder) => join(ROOT, 'native/core', folder))
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  .filter((path) => /\.[ch]$/.test(path))
  .concat(join(ROOT, 'native/server/handover.c'))
  .map((path) => readFileSync(path, 'utf8').replace(/\/\*.*?\*\//gs, ''))
  .join('\n');
const model = readModel().replace(/\(\*.*?\*\)/gs, '');

const all = (pattern, text) => [...text.matchAll(pattern)].map(([, ...groups]) => groups);
const identifier = (label) => label.replace(/[ -]/g, '_');
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** A struct's fields in their order, or else the name alone. */
function flatten(name, prefix = `${name}.`) {
  if (!STRUCTS[name]) return [name];
  const [[body]] = all(new RegExp(`struct ${STRUCTS[name]} \\{(.*?)\\};`, 'gs'), core);
  const own = name.startsWith('mlkem') ? prefix : '';
  return all(/(\w+)(?:\[.*\])?;/g, body).flatMap(([field]) => flatten(field).map((f) => own + f));
}

/**
 * Each `LABEL("x"), {pointer, length}, …` as the label and the names that its pointers end in. A label
 * that is first put in a variable belongs to the next hash.
 */
const hashesIn = (source) =>
  all(/LABEL\("([^"]+)"\)(?=(?:,\s*|;[^{]*)(\{.*?\})\);)/gs, source).map(([label, spans]) => ({
    label: identifier(label),
    inputs: all(/\{&?(?:\w+(?:->|\.))*(\w+)/g, spans).flatMap(([name]) => flatten(name)),
  }));

const modelLabels = all(/^const ([\w, ]+): label\./gm, model).flatMap(([list]) => list.split(', '));
const modelHashes = all(
  /\bH\((\w+), (?:\(([^()]*)\)|(\w+))\)/g,
  model.replace(/^reduc .*?\.$/gms, ''),
)
  .map(([label, tuple, single]) => ({ label, inputs: (tuple ?? single).split(/,\s*/) }))
  .filter(({ label }) => modelLabels.includes(label));

/** The labels under which the source hashes something else than the model does. */
function differences(source) {
  const same = (name, inCore) => [snakeCase(name), ...(SPELLINGS[name] ?? [])].includes(inCore);
  const agree = (ours, theirs) =>
    ours.label === theirs.label &&
    ours.inputs.length === theirs.inputs.length &&
    ours.inputs.every((name, i) => same(name, theirs.inputs[i]));
  const hashes = hashesIn(source).filter(({ label }) => modelLabels.includes(label));
  return [
    ...hashes.filter((theirs) => !modelHashes.some((ours) => agree(ours, theirs))),
    ...modelHashes.filter((ours) => !hashes.some((theirs) => agree(ours, theirs))),
  ].map(({ label, inputs }) => `${label}: ${inputs.join(', ')}`);
}

test('the model has every label of the core, but for those with a reason, and no other', () => {
  const inCore = new Set(all(/LABEL\("([^"]+)"\)/g, core).map(([label]) => identifier(label)));
  const excused = Object.values(NOT_MODELLED).flat().map(identifier);
  assert.deepEqual([...modelLabels, ...excused].sort(), [...inCore].sort());
});

test('under each label, the model hashes what the core does, in the same order', () => {
  assert.deepEqual(differences(core), []);
  // The rest name kinds of cookie, which both hash with the ring key in one place.
  const kinds = all(/\[COOKIE_\w+\] = LABEL\("([^"]+)"\)/g, core).map(([kind]) => identifier(kind));
  const compared = modelHashes.map(({ label }) => label);
  assert.deepEqual(
    modelLabels.filter((label) => !compared.includes(label) && !kinds.includes(label)),
    [],
  );
});

test('control: an input that the core drops, or moves, is noticed', () => {
  const spans = /(LABEL\("client proof"\),\s*)(\{.*?\}),\s*(\{.*?\})/s;
  for (const changed of ['$1$2', '$1$3, $2'])
    assert.match(differences(core.replace(spans, changed)).join(), /^client_proof: /);
});

test('every run assembles, and every query of a scenario has a sentence and is asked', () => {
  for (const plan of readRuns()) {
    const { source, queries } = assemble(plan);
    const [[asked]] = all(/^query .*?;\n(.*?)\.\n/gms, source);
    assert.equal(asked.split(';').length, queries.length, plan.scenario);
  }
});

test('no scenario declares a name that the model has', () => {
  const declaration = /^(?:fun|letfun|free|const|table|let(?= [A-Z])|event(?= .*\.)) (\w+)/gm;
  for (const plan of readRuns()) {
    const names = all(declaration, assemble(plan).source).flat();
    const repeated = names.filter((name, at) => names.indexOf(name) !== at);
    assert.deepEqual(repeated, [], plan.scenario);
  }
});

test('every scenario has a run, a reachability query, and a control that must fail', () => {
  for (const file of readdirSync(join(ROOT, 'proof/scenarios'))) {
    const runs = readRuns().filter(({ scenario }) => `${scenario}.pv` === file);
    const { queries } = assemble(runs.find(({ fails }) => !fails));
    assert.ok(
      queries.some(({ expected }) => expected === 'reached'),
      file,
    );
    assert.ok(
      runs.some(({ fails }) => fails),
      file,
    );
  }
});

test('a run passes only if ProVerif gives each query its expected verdict', () => {
  const queries = ['holds', 'fails', 'reached'].map((expected) => ({ expected }));
  const surprises = (...verdicts) =>
    judge(queries, verdicts.map((verdict) => `RESULT ${verdict}.\n`).join('')).filter(
      ({ surprise }) => surprise,
    ).length;
  assert.equal(surprises('a is true', 'b is false', '(but b2 is true.)', 'c is false'), 0);
  assert.equal(surprises('a is true', 'b is true', 'c is true'), 2);
  assert.equal(surprises('a cannot be proved', 'b cannot be proved', 'c is false'), 2);
  assert.equal(surprises('a is true', 'b is false'), 3, 'a run that was cut short shows nothing');
});

test('without ProVerif the command fails, and says where to get it', async () => {
  const script = join(ROOT, 'scripts/prove.mjs');
  const { status, stderr } = await run(process.execPath, [script], { env: { PATH: '' } });
  assert.equal(status, 1);
  assert.match(stderr, /proverif is not on the PATH.*https:/);
});

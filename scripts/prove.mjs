// node scripts/prove.mjs [SCENARIO | SCENARIO/UNBROKEN]...
// Runs ProVerif on everything in proof/runs.json, prints a line per query, and fails on any surprise.
// build/proof keeps each run's whole input and output, with the trace of any attack.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fail, isMain, ROOT, which } from './lib/shell.mjs';

/**
 * A run with `fails` is a control: it asks only those queries, and each must meet an attack.
 * `set` tunes ProVerif's search where its defaults stall, or find an attack but not its trace.
 * `precise` does so too: it quotes an input, which ProVerif must then remember takes one message.
 * @typedef {{ name: string, from: string, to: string }} Flaw
 * @typedef {{ scenario: string, unbroken: string, fails?: string[], flaw?: Flaw, set?: string[], precise?: string }} Run
 * @typedef {'holds' | 'fails' | 'reached'} Expectation
 * @typedef {{ expected: Expectation, name: string, meaning: string, text: string }} Query
 */

const SYSTEMS = ['mceliece', 'mlkem', 'x25519'];
const MODEL = [
  'primitives',
  'keys',
  'cookies',
  'packets',
  'server',
  'client',
  'requests',
  'files',
  'streams',
  'tickets',
  'handover',
];
const FOLDER = join(ROOT, 'build', 'proof');
const RUN_LIMIT_MS = 15 * 60_000;

/** A query that says something happens is written as its denial, which ProVerif must refute. */
const OUTCOMES = {
  holds: { verdict: 'is true', word: 'proved' },
  fails: { verdict: 'is false', word: 'attack, as expected' },
  reached: { verdict: 'is false', word: 'reached' },
};

const QUERY = /\(\* (holds|fails|reached) ([\w-]+): (.+?) \*\)\n(.+?)[;.]\n\n/gs;

/** @param {string} path */
const read = (path) => readFileSync(join(ROOT, 'proof', path), 'utf8');

export const readModel = () => MODEL.map((name) => read(`model/${name}.pvl`)).join('\n');

/** @returns {Run[]} */
export function readRuns() {
  /** @type {(Omit<Run, 'unbroken'> & { unbroken: string[] })[]} */
  const entries = JSON.parse(read('runs.json'));
  return entries.flatMap((entry) => entry.unbroken.map((unbroken) => ({ ...entry, unbroken })));
}

/**
 * One file for ProVerif, and the queries in it.
 * @param {Run} run
 */
export function assemble({ scenario, unbroken, fails, flaw, set = [], precise }) {
  let text = `${readModel()}\n${read(`scenarios/${scenario}.pv`)}`;
  if (flaw) {
    if (text.split(flaw.from).length !== 2) fail(`the model must say "${flaw.from}" exactly once`);
    text = text.replace(flaw.from, flaw.to);
  }
  if (precise) text = text.replace(precise, '$& [precise]');
  const matches = [...text.matchAll(QUERY)];
  /** @type {Query[]} */
  const all = matches.map(([, expected, name = '', meaning = '', text = '']) => {
    return { expected: /** @type {Expectation} */ (expected), name, meaning, text };
  });
  /** @type {Query[]} */
  const queries =
    fails?.map((name) => ({
      ...(all.find((query) => query.name === name) ?? fail(`${scenario} has no query ${name}`)),
      expected: 'fails',
    })) ?? all;
  const asked = `${queries.map((query) => query.text).join(';\n')}.\n\n`;
  const source = [
    ...set.map((setting) => `set ${setting}.`),
    ...SYSTEMS.map((system) => `letfun ${system}_holds = ${system === unbroken}.`),
    text.replace(matches.map(([whole]) => whole).join(''), asked),
  ].join('\n');
  return { source, queries };
}

/**
 * Compares ProVerif's output with what each query expects.
 * @param {Query[]} queries
 * @param {string} output
 */
export function judge(queries, output) {
  // A remark in brackets, on a weaker form of an injective query, is no verdict.
  const results = output.matchAll(/^RESULT [^(].* (is true|is false|cannot be proved)\.$/gm);
  const verdicts = [...results].map(([, verdict]) => verdict);
  return queries.map(({ expected, meaning }, i) => {
    const found = verdicts.length === queries.length ? verdicts[i] : 'no verdict';
    const surprise = found !== OUTCOMES[expected].verdict;
    return { surprise, word: surprise ? `SURPRISE: ${found}` : OUTCOMES[expected].word, meaning };
  });
}

/**
 * Returns how many queries had another outcome than the expected one.
 * @param {Run} run
 * @param {number} number
 */
function prove(run, number) {
  const { source, queries } = assemble(run);
  const file = join(FOLDER, `${number}-${run.scenario}-${run.unbroken}`);
  writeFileSync(`${file}.pv`, source);
  const started = performance.now();
  const { stdout, status, error } = spawnSync('proverif', [`${file}.pv`], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    timeout: RUN_LIMIT_MS,
  });
  writeFileSync(`${file}.txt`, stdout);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  const title = `${run.fails ? 'Control: ' : ''}${run.scenario}, with ${run.unbroken} unbroken`;
  console.log(`${title}${run.flaw ? `, if ${run.flaw.name}` : ''} (${seconds} s)`);

  const outcomes = judge(queries, status === 0 ? stdout : '');
  for (const { word, meaning } of outcomes) console.log(`  ${word.padEnd(20)} ${meaning}`);
  const surprises = outcomes.filter(({ surprise }) => surprise).length;
  if (surprises > 0) console.log(`  ${error?.message ?? 'See'} ${relative(ROOT, file)}.txt`);
  return surprises;
}

if (isMain(import.meta.url)) {
  if (!which('proverif'))
    fail('proverif is not on the PATH. Get ProVerif 2.05 from https://proverif.inria.fr');
  const runs = readRuns();
  const names = process.argv.slice(2);
  /** @type {(run: Run, name: string) => boolean} */
  const isNamed = (run, name) => [run.scenario, `${run.scenario}/${run.unbroken}`].includes(name);
  for (const name of names)
    if (!runs.some((run) => isNamed(run, name))) fail(`proof/runs.json has no run named ${name}`);

  mkdirSync(FOLDER, { recursive: true });
  let surprises = 0;
  for (const [number, run] of runs.entries())
    if (names.length === 0 || names.some((name) => isNamed(run, name)))
      surprises += prove(run, number);
  if (surprises > 0) fail(`${surprises} queries did not have their expected outcome`);
  console.log('Every query had its expected outcome.');
}

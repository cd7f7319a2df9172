// npm run bench [-- [--json] [GROUP[.PART]...]]. docs/performance.md says what each row measures.
import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { buildWithTests } from '../../scripts/build.mjs';
import { provideTools } from '../../scripts/lib/debian.mjs';
import { fail, say } from '../../scripts/lib/shell.mjs';
import { installNode, NODE_VERSIONS } from '../../scripts/lib/tools.mjs';

const GROUPS = [
  'kem',
  'server',
  'network',
  'slow-links',
  'client-keys',
  'client-list',
  'fairness',
  'streams',
  'fetch',
  'files',
  'file-links',
  'relay',
  'browser',
  'page',
  'drawing',
  'client',
  'tunnel',
];

const { values, positionals } = parseArgs({
  options: { json: { type: 'boolean' } },
  allowPositionals: true,
});
const wanted = (positionals.length > 0 ? positionals : GROUPS).map((name) => name.split('.'));
const groups = wanted.map(([group]) => group);
if (groups.some((group) => !GROUPS.includes(group))) fail(`the groups are ${GROUPS.join(', ')}`);

// Its TLS is post-quantum by default, and it is the Node that a user would pick.
const NODE_VERSION = NODE_VERSIONS.at(-1);
if (process.versions.node !== NODE_VERSION) {
  const { status } = spawnSync(installNode(NODE_VERSION), process.argv.slice(1), {
    stdio: 'inherit',
  });
  process.exit(status ?? 1);
}
if (['browser', 'page', 'drawing'].some((group) => groups.includes(group)))
  provideTools(['chromium']);
if (['fairness', 'file-links'].some((group) => groups.includes(group)) && process.getuid?.() === 0)
  provideTools(['iproute2']);
await buildWithTests();

const results = { machine: { cpu: cpus()[0].model, cores: cpus().length, node: process.version } };
for (const [group, only] of wanted) {
  say(`measuring ${group}`);
  Object.assign(results, await (await import(`./${group}.mjs`)).measure({ only }));
}

const short = (value) => (typeof value === 'number' ? Number(value.toPrecision(3)) : value);

function describe(value) {
  if (value === null) return 'not measured here';
  if (typeof value !== 'object') return String(short(value));
  const nested = (inner) => (typeof inner === 'object' ? `(${describe(inner)})` : describe(inner));
  return Object.entries(value)
    .map(([name, inner]) => `${name} ${nested(inner)}`)
    .join(', ');
}

const isRow = (result) => result?.ours !== undefined;

/** A result that holds only rows gives one line for each. */
function flatten([name, result]) {
  const inner = result && typeof result === 'object' ? Object.entries(result) : [];
  return inner.length > 0 && inner.every(([, each]) => isRow(each))
    ? inner.map(([part, each]) => [`${name}.${part}`, each])
    : [[name, result]];
}

function printTable() {
  const line = (name, ...cells) =>
    console.log(
      (
        name.padEnd(28) + cells.map((cell) => String(short(cell) ?? '').padStart(10)).join('')
      ).trimEnd(),
    );
  const entries = Object.entries(results).flatMap(flatten);
  line('median, in ms', 'ours', 'p95', 'baseline', 'p95', 'ratio', 'resent %');
  for (const [name, row] of entries.filter(([, result]) => isRow(result)))
    line(
      (row.unit ?? 'ms') === 'ms' ? name : `${name} (${row.unit})`,
      row.ours,
      row.oursP95,
      row.baseline,
      row.baselineP95,
      row.ratio,
      row.resentPercent,
    );
  console.log();
  for (const [name, result] of entries.filter(([, result]) => !isRow(result)))
    console.log(`${name}: ${describe(result)}`);
}

if (values.json) console.log(JSON.stringify(results, null, 2));
else printTable();

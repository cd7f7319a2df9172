// One sitting with the bundled server, in the order that a demonstration takes.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { temporaryFolder } from '../support/programs.mjs';
import { launch, processes, until } from './support.mjs';

let app;
before(async () => (app = await launch()));
after(() => app.close());

const newestRun = () => JSON.parse(readFileSync(join(app.data, 'history.json'))).runs[0];

function residentBytes(pid) {
  return 1024 * /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
}

test('the first run makes an identity and reaches 971 of 971 natively over UDP', async () => {
  assert.equal(await app.text('[data-counter=packets]'), '0 of 971 packets');
  assert.match(await app.exchange(), /opened from the ticket, matches/);
  assert.equal(await app.text('[data-counter=hybrid]'), '+ 4 of 4 hybrid');
  assert.equal(readdirSync(join(app.data, 'server/public')).length, 1);
  const { stats, keyCheck } = newestRun().outcome;
  assert.deepEqual([stats.engine, stats.transport], ['native', 'udp']);
  assert.equal(await app.text('[data-fact=key-check]'), keyCheck);
});

test("the panel shows the server's real memory and packet counts", async () => {
  const { pid } = await app.server();
  await until('975 answers', async () => (await app.number('#answered')) >= 975);
  const shown = 1e6 * parseFloat(await app.text('#memory'));
  assert.ok(Math.abs(shown / residentBytes(pid) - 1) < 0.2, `${shown}, ${residentBytes(pid)}`);
});

test('an exchange survives a restart midway', async () => {
  const old = await app.server();
  const text = await app.exchange({ delayMs: 300, midway: () => app.press('Restart') });
  assert.match(text, /despite a restart at .* matches/);
  const { address, pid } = await app.server();
  assert.equal(address, old.address);
  assert.notEqual(pid, old.pid);
  assert.ok(!processes().some((each) => each.pid === old.pid));
  assert.ok(newestRun().outcome.stats.retransmissions > 0);
});

test('an exchange survives a rotation midway, and the ring shows it', async () => {
  const latest = () => readlinkSync(join(app.data, 'server/secret/temporary-cookie-keys/latest'));
  const old = latest();
  const text = await app.exchange({ delayMs: 300, midway: () => app.press('Rotate keys') });
  assert.match(text, /despite a key rotation at .* matches/);
  assert.notEqual(latest(), old);
  await until('the ring', async () => (await app.text('[data-key=newest]')) === latest());
  await app.shows('[data-key=kept]', old);
});

test('an exchange survives a crowd, which does not make the server grow', async () => {
  const { pid } = await app.server();
  const [memory, answered] = [residentBytes(pid), await app.number('#answered')];
  const text = await app.exchange({ delayMs: 300, midway: () => app.press('Start a crowd') });
  assert.match(text, /despite a crowd at .* matches/);

  // Left alone, it ends by itself.
  await app.shows('#crowd', 'Start a crowd');
  const clients = await app.number('#crowd-note');
  assert.ok(clients >= 50 && clients <= 1000, `${clients} clients`);
  const least = answered + 975 + 16 * clients;
  await until('the count', async () => (await app.number('#answered')) >= least);
  assert.ok(residentBytes(pid) - memory < 256 * 1024, `from ${memory} to ${residentBytes(pid)}`);
});

test('a crowd stops on request, and when its server is gone', async () => {
  await app.menu('crowd');
  await app.press('Stop crowd');
  await app.press('Start a crowd');
  await app.shows('#crowd-note', /^[1-9]/);
  process.kill((await app.server()).pid, 'SIGKILL');
  await app.shows('#server-detail', 'mctiny-server stopped (SIGKILL)');
  await app.shows('#crowd', 'Start a crowd');
  assert.ok((await app.number('#crowd-note')) < 1000);

  await app.press('Start');
  await app.shows('#status[data-state=error]', 'mctiny-server stopped');
  await app.press('Restart');
  await app.server();
});

test('a full turn of the ring ends an exchange, and the app says why', async () => {
  await app.page.locator('#delay').fill('1000');
  const outcome = await app.outcomeOf(async () => {
    await app.menu('start');
    await app.shows('[data-stage=running] [data-counter=packets]', /^[1-9]/);
    for (let turn = 0; turn < 8; turn++) await app.menu('rotate');
    await app.shows('#notices', 'has left the ring');
    await app.shows('#dropped', /^[1-9]/);
    await app.menu('cancel');
  });
  assert.deepEqual(outcome, { state: 'idle', text: 'Cancelled.' });
  await app.press('Dismiss');
});

test('the paper’s mode succeeds despite loss', async () => {
  await app.page.locator('#loss').fill('10');
  await app.page.locator('#mode').selectOption('mceliece');
  await app.exchange();
  assert.equal(newestRun().outcome.stats.packetsReceived, 971);
  assert.ok((await app.number('[data-counter=resent]')) > 50);
});

test('native runs beside WASM', async () => {
  await app.outcomeOf(() => app.press('Compare'));
  const { runs } = JSON.parse(readFileSync(join(app.data, 'history.json')));
  const engines = runs.slice(0, 2).map(({ outcome }) => outcome.stats?.engine);
  assert.deepEqual(engines, ['wasm', 'native']);
  assert.match(await app.text('#comparison'), /Key generation\s+[\d.]+ m?s\s+[\d.]+ m?s\s+[\d.]+×/);
});

test('a past run comes back, and exports as JSON and CSV without secrets', async () => {
  await app.page.locator('#history tbody tr').last().click();
  await app.shows('[data-counter=hybrid]', '+ 4 of 4 hybrid');
  const exported = {};
  for (const format of ['json', 'csv']) {
    const path = join(temporaryFolder(), `trace.${format}`);
    await app.answerDialogs(path);
    await app.press(`Export ${format.toUpperCase()}…`);
    await app.shows('#history-note', path);
    exported[format] = readFileSync(path, 'utf8');
  }

  const { format, version, run, events } = JSON.parse(exported.json);
  assert.deepEqual([format, version], ['mctiny-trace', 1]);
  assert.equal(run.outcome.keyCheck, await app.text('[data-fact=key-check]'));
  const answers = events.filter(({ type }) => type === 'answered');
  assert.equal(new Set(answers.map(({ step }) => step)).size, 975);
  assert.equal(events.length - answers.length, run.outcome.stats.packetsSent);
  // No run of characters could hold a key, except the public fingerprint and the run's id.
  assert.deepEqual(exported.json.match(/[\w+/=-]{22,}/g), [run.id, run.server.fingerprint]);

  const [header, ...lines] = exported.csv.trimEnd().split('\r\n');
  assert.equal(header, 'atMs,type,step,phase,kind,index,bytes,roundTripMs');
  const cellsOf = (event) => header.split(',').map((column) => event[column]);
  assert.deepEqual(
    lines,
    events.map((event) => cellsOf(event).join(',')),
  );
});

test('a failed export says why', async () => {
  await app.answerDialogs(join(app.data, 'history.json', 'trace.csv'));
  await app.menu('export-csv');
  await app.shows('#notices', /Cannot write .*trace\.csv/);
});

test('clearing the history deletes its traces', async () => {
  await app.press('Clear…');
  await app.shows('#history-note', 'No runs yet');
  await until('no traces', () => readdirSync(join(app.data, 'traces')).length === 0);
});

test('the page logged no error', () => assert.deepEqual(app.errors, []));

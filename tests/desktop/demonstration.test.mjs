// One sitting with the bundled server, in the order that a demonstration takes.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { temporaryFolder } from '../support/programs.mjs';
import { latestKey } from '../support/state-directory.mjs';
import { launch, processes, until } from './support.mjs';

let app;
before(async () => (app = await launch()));
after(() => app.close());

function residentBytes(pid, field = 'VmRSS') {
  return (
    1024 * new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]
  );
}

test('the first run makes an identity and reaches 971 of 971 natively over UDP', async () => {
  assert.equal(await app.text('[data-counter=packets]'), '0 of 971 packets');
  assert.match(await app.exchange(), /^Both sides hold the same key/);
  assert.equal(await app.text('[data-counter=hybrid]'), '+ 4 of 4 hybrid');
  assert.equal(readdirSync(join(app.data, 'server/public')).length, 1);
  const { stats, keyCheck } = app.newestRun().outcome;
  assert.deepEqual([stats.engine, stats.transport], ['native', 'udp']);
  assert.equal(await app.text('[data-fact=key-check]'), keyCheck);
  assert.match(await app.text('#transfer'), /conventional server got its whole 1.05 MB/);
});

test("the panel shows the server's real memory and packet counts", async () => {
  const { pid } = await app.server();
  await until('975 answers', async () => (await app.number('#answered')) >= 975);
  const shown = 1e6 * parseFloat(await app.text('#memory'));
  assert.ok(Math.abs(shown / residentBytes(pid) - 1) < 0.2, `${shown}, ${residentBytes(pid)}`);
});

test('a restart midway counts once, and ends only the conventional transfer', async () => {
  const old = await app.server();
  const text = await app.exchange({
    delayMs: 400,
    midway: () =>
      app.page.waitForFunction(() => {
        if (!document.querySelector('#transfer[data-state=running]:not([hidden])')) return false;
        for (let press = 0; press < 2; press++) document.querySelector('#restart').click();
        return true;
      }),
  });
  assert.match(text, /^Both sides hold the same key, despite a restart at/);
  assert.equal(await app.page.locator('.marks li', { hasText: 'restart' }).count(), 1);
  assert.match(await app.text('#transfer'), /connection broke, and lost all/);
  const { address, pid } = await app.server();
  assert.equal(address, old.address);
  assert.notEqual(pid, old.pid);
  assert.ok(!processes().some((each) => each.pid === old.pid));
  assert.ok(app.newestRun().outcome.stats.retransmissions > 0);
});

test('an exchange survives a rotation midway, and the ring shows it', async () => {
  const latest = () => String(latestKey(join(app.data, 'server')).at(-1) & 7);
  const old = latest();
  const text = await app.exchange({ delayMs: 1200, midway: () => app.menu('rotate') });
  assert.match(text, /^Both sides hold the same key, despite (a key rotation at|2 key rotations)/);
  await app.shows('.marks li', 'rotation');
  assert.notEqual(latest(), old);
  await until('the ring', async () => (await app.text('[data-key=newest]')) === latest());
  await app.shows('[data-key=kept]', old);
});

test('a rotation that fails is reported, and not claimed', async () => {
  const schedule = join(app.data, 'server/secret/schedule');
  const whole = readFileSync(schedule);
  // Each minute the server takes a step of its own.
  await until('a quiet time', () => new Date().getSeconds() >= 5 && new Date().getSeconds() < 40);
  writeFileSync(schedule, 'damaged');
  const before = await app.text('[data-key=newest]');
  const text = await app.exchange({ delayMs: 1200, midway: () => app.menu('rotate') });
  await app.shows('#notices', 'keys were not rotated');
  // The server's own clock may have moved its ring, in memory.
  assert.equal(text.includes('rotation'), (await app.text('[data-key=newest]')) !== before, text);
  writeFileSync(schedule, whole);
  await app.press('Dismiss');
});

test('the same crowd fills the conventional server, and leaves McTiny as it was', async () => {
  const pids = [(await app.server()).pid, await app.utility('conventional')];
  const before = pids.map((pid) => residentBytes(pid, 'RssAnon'));
  await app.press('Start a crowd');
  await app.shows('#conventional-refused', /^[1-9]/);
  const [tiny, conventional] = pids.map((pid, at) => residentBytes(pid, 'RssAnon') - before[at]);
  assert.ok(tiny < 100_000 && conventional > 8e6, `they grew by ${tiny} and ${conventional}`);
  assert.ok(parseFloat(await app.text('#conventional-growth')) > 5);
  assert.ok(parseFloat(await app.text('#growth')) <= 0.1);

  assert.match(await app.exchange(), /^Both sides hold the same key/);
  assert.match(await app.text('#transfer'), /was full, and turned this client away/);
  assert.equal(app.newestRun().conventional.state, 'refused');

  await app.press('Stop crowd');
  await app.shows('#conventional-held', /^0$/);
  await app.exchange();
  assert.equal(app.newestRun().conventional.state, 'complete');
});

test('a crowd stops on request', async () => {
  await app.menu('crowd');
  await app.press('Stop crowd');
  await app.shows('#crowd', 'Start a crowd');
  assert.ok((await app.number('#crowd-note')) < 100);
});

test('a server that is killed midway comes back on its port, and the run goes on', async () => {
  const old = await app.server();
  await app.exchange({ delayMs: 400, midway: () => process.kill(old.pid, 'SIGKILL') });
  await until('another process', async () => (await app.server()).pid !== old.pid);
  assert.equal((await app.server()).address, old.address);
});

test('a full turn of the ring ends an exchange, and the app says why', async () => {
  await app.page.locator('#delay').fill('1500');
  const outcome = await app.outcomeOf(async () => {
    await app.menu('start');
    await app.shows('[data-stage=running] [data-counter=packets]', /^[1-9]/);
    for (let turn = 0; turn < 8; turn++) await app.menu('rotate');
    await app.shows('#status[data-state=silent]', 'has left the ring');
    await app.shows('#dropped', /^[1-9]/);
    await app.menu('cancel');
  });
  assert.deepEqual(outcome, { state: 'idle', text: 'Cancelled.' });
  assert.equal(await app.page.locator('#notices li').count(), 0);
});

test('a client key is admitted if it is on the list, and otherwise refused', async () => {
  await app.page.locator('#client-key').selectOption('listed');
  assert.match(await app.exchange(), /Client [\da-f]{8} is admitted as “presenter”/);
  assert.equal(await app.text('[data-counter=client]'), '+ 2 of 2 client key');
  await app.page.locator('#client-key').selectOption('unlisted');
  const { text } = await app.outcomeOf(() => app.press('Start'));
  assert.match(text, /Client [\da-f]{8} is refused/);
  await app.page.locator('#client-key').selectOption('');
});

test("a packet's real bytes are shown, and not stored", async () => {
  await app.press('Real bytes');
  await app.shows('.hex >> nth=0', /^[\da-f]{2448}0040$/);
  await app.press('Real bytes');
  const trace = readFileSync(join(app.data, 'traces', `${app.newestRun().id}.json`), 'utf8');
  assert.doesNotMatch(trace, /datagram/);
});

test('the paper’s mode succeeds despite loss', async () => {
  await app.page.locator('#loss').fill('10');
  await app.page.locator('#mode').selectOption('mceliece');
  await app.exchange();
  assert.equal(app.newestRun().outcome.stats.packetsReceived, 971);
  assert.ok((await app.number('[data-counter=resent]')) > 50);
});

test('native runs beside WASM', async () => {
  const { state, text } = await app.outcomeOf(() => app.menu('compare'));
  assert.equal(state, 'done', text);
  const { runs } = JSON.parse(readFileSync(join(app.data, 'history.json')));
  const engines = runs.slice(0, 2).map(({ outcome }) => outcome.stats?.engine);
  assert.deepEqual(engines, ['wasm', 'native']);
  assert.match(await app.text('#comparison'), /Key generation\s+[\d.]+ m?s\s+[\d.]+ m?s\s+[\d.]+×/);
});

test('a past run comes back, and exports as JSON and CSV without secrets', async () => {
  await app.tab('History');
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

test('an exported trace opens again, and any other file is named', async () => {
  const path = join(temporaryFolder(), 'trace.json');
  await app.answerDialogs(path);
  await app.press('Export JSON…');
  await app.shows('#history-note', path);
  const keyCheck = await app.text('[data-fact=key-check]');
  await app.exchange();
  writeFileSync(path, `\ufeff${readFileSync(path, 'utf8')}`);
  await app.menu('open-trace');
  await app.shows('[data-fact=key-check]', keyCheck);
  assert.equal(await app.text('[data-counter=packets]'), '971 of 971 packets');
  writeFileSync(path, 'atMs,type');
  await app.press('Open…');
  await app.shows('#notices', 'is not a trace');
  await app.press('Dismiss');
  await app.page.locator('#history tbody tr').last().click();
  await app.page.locator('#export-csv:enabled').waitFor();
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

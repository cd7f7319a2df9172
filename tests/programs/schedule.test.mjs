import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { output, rotate, run } from '../support/programs.mjs';
import { faults } from './faults.mjs';
import { MINUTE, ROTATE, backdate, cookieKeysOnDisk, copyOf, exchange } from './harness.mjs';
import { freshState, latestKey, ratchet, ringAfter, ringPath } from './harness.mjs';
import { assertFails, until, watchServer } from './harness.mjs';
import { openMiddlebox } from './middlebox.mjs';

const DAY = 1440 * MINUTE;

async function setUp(t, { flags, ...initial } = {}) {
  const state = await freshState();
  const machine = faults(initial);
  const server = await watchServer(t, state.stateDir, { flags, env: machine.env });
  async function reachesStep(steps) {
    const key = ratchet(state.firstKey, steps);
    await until(() => latestKey(state.stateDir).equals(key), `step ${steps}`);
    await server.reaches('cookie_key_slot', steps % 8);
  }
  /** Waits until the server has looked at its directory and its clocks again. */
  async function rereads() {
    const before = machine.get('randomCalls');
    await until(() => machine.get('randomCalls') >= before + 3);
  }
  return { ...state, machine, server, reachesStep, rereads };
}

function stepAsTheAuthorsDo(stateDir) {
  const key = ratchet(latestKey(stateDir));
  const staged = ringPath(stateDir, 'staged');
  fs.writeFileSync(staged, key);
  fs.renameSync(staged, ringPath(stateDir, key[32] % 8));
  fs.symlinkSync(String(key[32] % 8), staged);
  fs.renameSync(staged, ringPath(stateDir, 'latest'));
}

describe('the schedule', { concurrency: 4 }, () => {
  test('an idle server takes a step a minute, and keeps eight keys', async (t) => {
    const { stateDir, firstKey, machine, server, reachesStep } = await setUp(t);
    for (let minute = 1; minute <= 9; minute++) {
      machine.pass(MINUTE);
      await reachesStep(minute);
    }
    assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 9));
    assert.deepEqual(server.log, []);
  });

  test('a server catches up before it listens, and reseeds after years', async (t) => {
    const { stateDir, firstKey } = await setUp(t, { wallMs: DAY });
    assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 1440));
    const ancient = await setUp(t, { wallMs: 3000 * DAY });
    assert.equal(cookieKeysOnDisk(ancient.stateDir).length, 1);
    assert.notDeepEqual(latestKey(ancient.stateDir), ancient.firstKey);
  });

  test('a running server ignores a jump of the clock, but counts suspension', async (t) => {
    const { stateDir, firstKey, machine, reachesStep, rereads } = await setUp(t);
    for (const wallMs of [DAY, -DAY]) {
      machine.set({ wallMs });
      await rereads();
      assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 0));
    }
    machine.pass(30 * MINUTE);
    await reachesStep(30);
  });

  for (const [name, step] of [
    ['mctiny-rotate', (stateDir, machine) => output(ROTATE, [stateDir], machine)],
    ["the authors' mctiny-rotate", stepAsTheAuthorsDo],
  ]) {
    test(`${name} from cron does not double the pace`, async (t) => {
      const { stateDir, machine, reachesStep, rereads } = await setUp(t);
      for (let minute = 1; minute <= 3; minute++) {
        await step(stateDir, machine);
        await reachesStep(minute);
        machine.pass(MINUTE);
      }
      await rereads();
      await reachesStep(3);
      machine.pass(MINUTE);
      await reachesStep(4);
    });
  }

  test('cron and a server do not fight over a clock that has jumped', async (t) => {
    const { stateDir, machine, reachesStep, rereads } = await setUp(t);
    machine.set({ wallMs: DAY });
    for (const steps of [1440, 1441]) {
      await output(ROTATE, [stateDir], machine);
      await rereads();
      await reachesStep(steps);
    }
  });

  test('many manual steps postpone the next automatic one by nine minutes at most', async (t) => {
    const { stateDir, firstKey, machine, reachesStep } = await setUp(t);
    for (let i = 0; i < 30; i++) await rotate(stateDir);
    await reachesStep(30);
    machine.pass(9 * MINUTE);
    await until(() => !latestKey(stateDir).equals(ratchet(firstKey, 30)));
  });

  test('a directory with no epoch file keeps its keys, and rotates from then on', async (t) => {
    const { stateDir, firstKey } = await freshState();
    fs.rmSync(join(stateDir, 'secret/epoch'));
    stepAsTheAuthorsDo(stateDir);
    const machine = faults();
    const server = await watchServer(t, stateDir, machine);
    assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 1));
    machine.pass(MINUTE);
    await server.reaches('cookie_key_slot', 2);
  });

  test("a later release's epoch file is refused and kept, and a damaged one is rewritten", async () => {
    const { stateDir, firstKey } = await freshState();
    const path = join(stateDir, 'secret/epoch');
    const anchors = fs.readFileSync(path, 'latin1').slice('mctiny epoch 1\n'.length);
    for (const version of ['2\n', '10\n', '12']) {
      const later = `mctiny epoch ${version}${anchors}`;
      fs.writeFileSync(path, later);
      assertFails(await run(ROTATE, [stateDir]), path, 'a later release');
      assert.equal(fs.readFileSync(path, 'latin1'), later);
    }
    for (const [i, damage] of ['1l', '\0\n'].entries()) {
      fs.writeFileSync(path, `mctiny epoch ${damage}${anchors}`);
      await rotate(stateDir);
      assert.match(fs.readFileSync(path, 'latin1'), /^mctiny epoch 1\n/);
      assert.deepEqual(latestKey(stateDir), ratchet(firstKey, i + 1));
    }
  });

  test('--no-rotate writes nothing, warns once of stale keys, and follows cron', async (t) => {
    const { stateDir, machine, server, rereads } = await setUp(t, { flags: ['--no-rotate'] });
    machine.pass(5 * MINUTE);
    await until(() => server.log.length > 0);
    await rereads();
    assert.match(server.log.join('\n'), /^[^\n]*warning[^\n]*stale[^\n]*$/);
    assert.ok((await server.metric('cookie_key_age_seconds')) >= 300);
    assert.equal(machine.get('diskChanges'), 0);
    await rotate(stateDir);
    await server.reaches('cookie_key_slot', 1);
    assert.ok((await server.metric('cookie_key_age_seconds')) < 60);
  });

  for (const [name, fault] of [
    ['read-only', 'readOnly'],
    ['full', 'fullAt'],
  ]) {
    test(`a ${name} disk does not stop rotation in memory, and is caught up later`, async (t) => {
      const state = await setUp(t, { [fault]: 1 });
      const { machine, server } = state;
      machine.pass(11 * MINUTE);
      await server.reaches('cookie_key_slot', 3);
      await state.rereads();
      await exchange(state, server.port);
      assert.equal(await server.metric('state_directory_ok'), 0);
      assert.match(server.log.join('\n'), /^[^\n]*warning[^\n]*cannot write[^\n]*$/);
      machine.set({ [fault]: 0 });
      await state.reachesStep(11);
      await server.reaches('state_directory_ok', 1);
    });
  }

  test('a new ring that does not fit on the disk is written once there is room', async (t) => {
    const { stateDir } = await freshState();
    for (const name of [0, 'latest']) fs.rmSync(ringPath(stateDir, name));
    const machine = faults({ fullAt: 1 });
    const server = await watchServer(t, stateDir, machine);
    await until(() => server.log.length > 0);
    machine.set({ fullAt: 0 });
    await server.reaches('state_directory_ok', 1);
    assert.equal(cookieKeysOnDisk(stateDir).length, 1);
  });

  test('a ring that breaks under a server is kept in memory until it is reseeded', async (t) => {
    const state = await setUp(t);
    fs.truncateSync(ringPath(state.stateDir, 0), 1);
    state.machine.pass(MINUTE);
    await state.server.reaches('cookie_key_slot', 1);
    await exchange(state, state.server.port);
    await output(ROTATE, ['--reseed', state.stateDir], state.machine);
    await state.server.reaches('cookie_key_slot', 0);
  });

  test('replicas whose clocks are a minute apart finish exchanges between them', async (t) => {
    const state = await freshState();
    backdate(state.stateDir, 20 * MINUTE);
    const machines = [faults(), faults({ wallMs: MINUTE })];
    const servers = await Promise.all(
      machines.map((machine) => watchServer(t, copyOf(state).stateDir, machine)),
    );
    const { port } = await openMiddlebox(t, (_, index) => servers[index % 2].port);
    for (const steps of [20, 21]) {
      await Promise.all(servers.map((one, i) => one.reaches('cookie_key_slot', (steps + i) % 8)));
      assert.equal((await exchange(state, port, '--request', 'ping')).reply, 'ping');
      for (const machine of machines) machine.pass(MINUTE);
    }
    for (const server of servers) {
      assert.ok((await server.metric('answered_total{phase="1"}')) > 600);
      assert.equal(await server.metric('dropped_total{reason="bad_cookie"}'), 0);
    }
  });
});

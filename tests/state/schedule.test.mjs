// The cookie keys of a running server, in each mode, as time passes and as its disk fails.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { output, run } from '../support/programs.mjs';
import { latestKey, ratchet, storedKeys } from '../support/state-directory.mjs';
import {
  FIRST_MINUTE,
  MINUTE,
  ROTATE,
  SERVER,
  cookieKeysOnDisk,
  copyOf,
} from '../support/harness.mjs';
import {
  assertFails,
  exchange,
  freshState,
  machineAt,
  until,
  watchServer,
} from '../support/harness.mjs';
import { tryExchange } from '../support/harness.mjs';
import { openProxy } from '../support/proxy.mjs';

const DAY = 1440;

const minutesOnDisk = (stateDir) => storedKeys(stateDir).map(({ index }) => index - FIRST_MINUTE);

/** The eight that open tickets, and the next. */
const minutesHeldAt = (minute) =>
  Array.from({ length: 9 }, (_, i) => minute - 7 + i).filter((each) => each >= 0);

async function setUp(t, mode) {
  const machine = machineAt();
  const state = await freshState(mode, machine);
  const server = await watchServer(t, state.stateDir, machine);
  async function reaches(minute) {
    const wanted = minutesHeldAt(minute).join();
    await until(() => minutesOnDisk(state.stateDir).join() === wanted, `minute ${minute}`);
    await server.reaches('cookie_key_slot', minute % 8);
  }
  /** Waits until the server has looked at its directory and its clocks again. */
  async function rereads() {
    const before = machine.get('randomCalls');
    await until(() => machine.get('randomCalls') >= before + 3);
  }
  return { ...state, machine, server, reaches, rereads };
}

async function assertShare(state, servers, t) {
  const { port } = await openProxy(t, (_, count) => servers[(count - 1) % 2].port);
  assert.equal((await exchange(state, port, '--request', 'ping')).reply, 'ping');
  for (const server of servers) {
    assert.ok((await server.metric('answered_total{phase="1"}')) > 300);
    assert.equal(await server.metric('dropped_total{reason="bad_cookie"}'), 0);
  }
}

describe('the schedule', { concurrency: 4 }, () => {
  test('by default takes a step a minute, and writes nothing', async (t) => {
    const state = await setUp(t, 'memory');
    const { machine, server } = state;
    const changes = machine.get('diskChanges');
    const first = await server.metric('cookie_key_slot');
    for (let minute = 1; minute <= 9; minute++) {
      machine.pass(MINUTE);
      await server.reaches('cookie_key_slot', (first + minute) % 8);
    }
    await exchange(state, server.port, '--request', 'ping');
    assert.equal(machine.get('diskChanges'), changes);
    assert.deepEqual([cookieKeysOnDisk(state.stateDir), server.log], [[], []]);
  });

  test('is not used past its time while the directory hangs', async (t) => {
    const state = await setUp(t, 'memory');
    const { machine, server } = state;
    const health = async () =>
      (await fetch(`http://127.0.0.1:${server.metricsPort}/healthz`)).status;
    machine.set({ hangs: 1 });
    await until(() => machine.get('hangs') > 1);
    await exchange(state, server.port);
    machine.pass(3 * MINUTE);
    assert.equal(await health(), 503);
    assertFails(await tryExchange(state, server.port, '--timeout', '1'), 'timed out');
    machine.set({ hangs: 0 });
    await exchange(state, server.port);
    assert.equal(await health(), 200);
  });

  for (const mode of ['directory', 'ratchet']) {
    test(`in ${mode} mode erases old keys even when its own file is damaged`, async (t) => {
      const { stateDir, machine } = await setUp(t, mode);
      fs.truncateSync(join(stateDir, 'secret/schedule'), 5);
      machine.pass(10 * MINUTE);
      await until(() => cookieKeysOnDisk(stateDir).length === 0);
    });

    test(`in ${mode} mode keeps eight keys and the next`, async (t) => {
      const { stateDir, machine, server, reaches } = await setUp(t, mode);
      for (let minute = 1; minute <= 9; minute++) {
        machine.pass(MINUTE);
        await reaches(minute);
      }
      const keys = storedKeys(stateDir).map(({ key }) => key);
      const derived = keys.slice(1).filter((key, i) => key.equals(ratchet(keys[i])));
      assert.equal(derived.length, mode === 'ratchet' ? 8 : 0);
      await until(() => cookieKeysOnDisk(stateDir).length === 9);
      assert.deepEqual(server.log, []);
    });

    test(`in ${mode} mode follows steps taken by hand, and goes on from them`, async (t) => {
      const { stateDir, machine, reaches } = await setUp(t, mode);
      for (let i = 0; i < 10; i++) await output(ROTATE, [stateDir], machine);
      await reaches(10);
      machine.pass(MINUTE);
      await reaches(11);
    });

    test(`in ${mode} mode does not start on a read-only directory`, async () => {
      const { stateDir } = await freshState(mode, machineAt());
      const machine = machineAt(0, { readOnly: 1 });
      assertFails(
        await run(SERVER, [stateDir, '127.0.0.1', '0'], machine),
        'read-only',
        '--cookie-keys memory',
      );
    });

    for (const fault of ['readOnly', 'fullAt']) {
      test(`in ${mode} mode goes on in memory through ${fault}, and then catches up`, async (t) => {
        const state = await setUp(t, mode);
        const { machine, server } = state;
        machine.set({ [fault]: 1 });
        machine.pass(11 * MINUTE);
        await server.reaches('cookie_key_slot', 3);
        await state.rereads();
        await exchange(state, server.port);
        assert.equal(await server.metric('state_directory_ok'), 0);
        assert.match(server.log.join('\n'), /^[^\n]*warning[^\n]*cookie keys in memory$/);
        if (fault === 'fullAt') assert.deepEqual(minutesOnDisk(state.stateDir), []);
        machine.set({ [fault]: 0 });
        await server.reaches('state_directory_ok', 1);
        const stored = minutesOnDisk(state.stateDir);
        assert.deepEqual([stored[0] >= 4, stored.slice(-2)], [true, [11, 12]]);
      });
    }

    test(`in ${mode} mode writes a damaged key again`, async (t) => {
      const state = await setUp(t, mode);
      const { path, key } = storedKeys(state.stateDir)[0];
      fs.truncateSync(path, 1);
      await until(() => storedKeys(state.stateDir)[0].key.equals(key));
      await exchange(state, state.server.port);
    });
  }

  test('of one directory serves two servers, which answer alternate packets', async (t) => {
    const state = await setUp(t, 'directory');
    const servers = [state.server, await watchServer(t, state.stateDir, state.machine)];
    state.machine.pass(5 * MINUTE);
    for (const server of servers) await server.reaches('cookie_key_slot', 5);
    await state.rereads();
    await assertShare(state, servers, t);
  });

  test('of a ratchet serves two servers on copies, with clocks a minute apart', async (t) => {
    const state = await freshState('ratchet', machineAt());
    const machines = [machineAt(20), machineAt(21)];
    const servers = await Promise.all(
      machines.map((machine) => watchServer(t, copyOf(state).stateDir, machine)),
    );
    for (const minute of [20, 21]) {
      await Promise.all(servers.map((one, i) => one.reaches('cookie_key_slot', (minute + i) % 8)));
      await assertShare(state, servers, t);
      for (const machine of machines) machine.pass(MINUTE);
    }
  });

  test('of a ratchet catches up before its server listens', async (t) => {
    const { stateDir } = await freshState('ratchet', machineAt());
    const first = latestKey(stateDir);
    await watchServer(t, stateDir, machineAt(DAY));
    assert.deepEqual(minutesOnDisk(stateDir), minutesHeldAt(DAY));
    assert.deepEqual(latestKey(stateDir), ratchet(first, DAY));
  });

  test('from a later release is refused and kept, until a mode is chosen', async () => {
    const { stateDir } = await freshState();
    const path = join(stateDir, 'secret/schedule');
    const later = fs.readFileSync(path, 'utf8').replace('schedule 1', 'schedule 2');
    fs.writeFileSync(path, later);
    assertFails(await run(SERVER, [stateDir, '127.0.0.1', '0']), path, 'a later release');
    assertFails(await run(ROTATE, [stateDir]), path, 'a later release');
    assert.equal(fs.readFileSync(path, 'utf8'), later);
    await output(ROTATE, ['--cookie-keys', 'directory', stateDir]);
    assert.match(await output(SERVER, ['--check', stateDir]), /cookie keys: directory/);
  });

  test('changes its mode under a running server', async (t) => {
    const state = await setUp(t, 'memory');
    await output(ROTATE, ['--cookie-keys', 'directory', state.stateDir], state.machine);
    const second = await watchServer(t, state.stateDir, state.machine);
    await state.rereads();
    await assertShare(state, [state.server, second], t);
    await output(ROTATE, ['--cookie-keys', 'memory', state.stateDir], state.machine);
    await state.rereads();
    await until(() => cookieKeysOnDisk(state.stateDir).length === 0);
    await exchange(state, state.server.port);
  });
});

describe('a clock', { concurrency: 4 }, () => {
  for (const minutes of [DAY, -DAY]) {
    async function jump({ machine, rereads }) {
      machine.set({ wallMs: machine.get('wallMs') + minutes * MINUTE });
      await rereads();
    }

    test(`that jumps ${minutes} minutes means nothing to keys in memory`, async (t) => {
      const state = await setUp(t, 'memory');
      const slot = await state.server.metric('cookie_key_slot');
      await jump(state);
      state.machine.pass(MINUTE);
      await state.server.reaches('cookie_key_slot', (slot + 1) % 8);
      assert.deepEqual(state.server.log, []);
    });

    test(`that jumps ${minutes} minutes replaces a directory's keys`, async (t) => {
      const state = await setUp(t, 'directory');
      await jump(state);
      await until(() => minutesOnDisk(state.stateDir).join() === [minutes, minutes + 1].join());
      await exchange(state, state.server.port);
    });

    test(`that jumps ${minutes} minutes is reported by a ratchet, which keeps its time`, async (t) => {
      const state = await setUp(t, 'ratchet');
      await jump(state);
      assert.match(state.server.log.join('\n'), /^[^\n]*jumped \w+ by 86400 s[^\n]*restart[^\n]*$/);
      assert.deepEqual(minutesOnDisk(state.stateDir), [0, 1]);
      state.machine.pass(30 * MINUTE);
      await state.reaches(30);
    });
  }

  for (const minutes of [-20, 3000 * DAY]) {
    test(`that is ${minutes} minutes off at the start costs a ratchet no key`, async (t) => {
      const { stateDir } = await freshState('ratchet', machineAt());
      const keys = cookieKeysOnDisk(stateDir);
      assertFails(
        await run(SERVER, [stateDir, '127.0.0.1', '0'], machineAt(minutes)),
        'set the clock',
        '--reseed',
      );
      assert.deepEqual(cookieKeysOnDisk(stateDir), keys);
      await watchServer(t, stateDir, machineAt());
    });
  }
});

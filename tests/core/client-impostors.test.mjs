// Attacks on client keys. Each has a control that differs only in the secret that the attacker lacks.
// Where a test reads the server's cookie key, it takes only what that attacker would know anyway.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ml_kem768 } from '@noble/post-quantum/ml-kem.js';
import { generateClientKey, LoadedKey, StateDirectory } from '../support/internals.mjs';
import { hash, seal } from '../peer/secretbox.mjs';
import * as keySpec from '../support/client-key-specification.mjs';
import { HandmadeClient } from '../support/handmade-client.mjs';
import { temporaryFolder } from '../support/programs.mjs';
import * as spec from '../support/specification.mjs';
import { seedFrom, VirtualClient, World } from '../support/virtual.mjs';

const { STEPS } = keySpec;
const world = await World.create();
const victim = keySpec.expandKey(seedFrom('victim'));
const own = keySpec.expandKey(seedFrom('attacker'));
const clientKey = generateClientKey(world.core, seedFrom('victim'));
const identity = spec.fields(readFileSync(spec.secretFilePath(world)), spec.SECRET_FILE);

describe("a thief of the server's identity and of every McEliece secret", () => {
  // As the exchange's client it knows S, Z and hs. It lacks the ring, and the victim's two secrets.
  const thief = new HandmadeClient(world, 1);
  const { inputs } = thief;
  const uploaded = thief.upload(victim.ek);
  const ss = keySpec.decapsulate(uploaded.ct, victim);
  const dh = spec.x25519(victim.x, inputs.serverShare);
  const pose = (guess) => thief.finish({ ...victim, ...uploaded, ss, dh, ...guess });
  const known = [Buffer.alloc(32), inputs.S, inputs.Z, thief.hs];

  test('control: with both secrets, the same packets make it the victim', () => {
    assert.equal(pose({}), clientKey.fingerprint);
  });

  test('cannot pose as a client although ML-KEM is broken', () => {
    const staticStatic = spec.x25519(identity.x25519, victim.X);
    for (const guess of [staticStatic, inputs.x25519Static, inputs.x25519OneTime, ...known])
      assert.equal(pose({ dh: guess }), undefined);
  });

  test('cannot pose as a client although X25519 is broken', () => {
    const ofServer = ml_kem768.keygen(Uint8Array.from(identity.mlkemSeed));
    const byServerKey = keySpec.decapsulate(uploaded.ct, { dk: ofServer.secretKey });
    const ofOwnKey = keySpec.decapsulate(thief.upload(own.ek).ct, own);
    for (const guess of [byServerKey, ofOwnKey, inputs.mlkemStatic, inputs.mlkemOneTime, ...known])
      assert.equal(pose({ ss: guess }), undefined);
    assert.notDeepEqual(
      thief.upload(victim.ek).ct,
      uploaded.ct,
      'ss follows from no stored secret',
    );
  });

  test("becomes a stranger by pairing one of the victim's keys with its own", () => {
    const ownUpload = thief.upload(own.ek);
    const ownMlkem = { ...ownUpload, ss: keySpec.decapsulate(ownUpload.ct, own) };
    const ownX25519 = { X: own.X, dh: spec.x25519(own.x, inputs.serverShare) };
    for (const [half, fingerprint] of [
      [ownMlkem, keySpec.fingerprintOf(own.ek, victim.X)],
      [ownX25519, keySpec.fingerprintOf(victim.ek, own.X)],
    ]) {
      assert.equal(pose(half), undefined);
      assert.equal(pose({ ...half, fingerprint }), fingerprint.toString('hex'));
    }
  });

  test('cannot reuse a challenge whose secret leaked from another exchange', () => {
    const other = new HandmadeClient(world, 2).upload(victim.ek);
    assert.equal(pose({ ...other, ss: keySpec.decapsulate(other.ct, victim) }), undefined);
  });

  test('gets no answer for keys that would make a secret predictable', () => {
    const X = Buffer.alloc(32);
    assert.equal(pose({ X, dh: X, fingerprint: keySpec.fingerprintOf(victim.ek, X) }), undefined);
    assert.equal(thief.upload(Buffer.alloc(1184, 255)), undefined);
  });
});

test("a malicious server cannot relay another server's challenge to its client", () => {
  const directory = new StateDirectory(world.core, world.stateDir, seedFrom('mallory'), 0);
  const publicFile = readFileSync(world.core.run(directory.makeIdentity()).publicKeyPath);
  const mallory = { ...world, publicFile, serverKey: new LoadedKey(world.core, publicFile, '') };
  world.restartServer();

  // Mallory calls the honest server, and shows the victim that server's share and ciphertext. Even
  // with X25519 broken, so that she can still compute the victim's hs.
  const call = new HandmadeClient(world, 3);
  const grant = { U: Buffer.from(seedFrom('U')), name: Buffer.of(0) };
  const queries = {};
  let S, handshake, relayed;
  function serve({ packet, step }) {
    queries[step] = packet;
    const nonce = spec.concat(Buffer.alloc(22), [1, packet.at(-1)]);
    if (step === STEPS.open) {
      ({ S } = spec.openSessionCookie(world.stateDir, packet));
      const open = spec.openQuery(packet, S);
      const asFinal = spec.concat([1], Buffer.alloc(194), open.subarray(1));
      const inputs = spec.masterInputs(mallory, {
        ...queries,
        [STEPS.final]: spec.resealQuery(packet, asFinal, S),
      });
      const { serverShare } = call.inputs;
      const x25519OneTime = spec.x25519(call.serverOneTimeKey, inputs.clientShare);
      handshake = keySpec.handshakeKeys({ ...inputs, serverShare, x25519OneTime });
      const box = seal(spec.concat(grant.U, grant.name), nonce, handshake.grantKey);
      return spec.resealReply(nonce, spec.concat(serverShare, nonce, box), S);
    }
    if (step === STEPS.upload) {
      relayed = call.upload(keySpec.openUpload(packet, grant.U));
      return spec.resealReply(nonce, spec.concat(relayed.ct, relayed.cookie), grant.U);
    }
    return step === STEPS.final ? undefined : world.respond(packet);
  }
  world.run(new VirtualClient(mallory, { mode: 'hybrid', clientKey, seed: 4 }), {
    serve,
    limitMs: 3000,
  });

  const { X, proof } = keySpec.openCredentials(queries[STEPS.final], S, handshake.identityKey);
  const syndrome = spec.fields(
    spec.openQuery(queries[STEPS.final], S),
    keySpec.FINAL_QUERY,
  ).syndrome;
  assert.equal(call.finish({ ...relayed, X, proof, syndrome }), undefined);

  const secrets = {
    ...victim,
    ...relayed,
    ss: keySpec.decapsulate(relayed.ct, victim),
    dh: spec.x25519(victim.x, call.inputs.serverShare),
    syndrome,
  };
  assert.deepEqual(keySpec.prove({ ...secrets, hs: handshake.hs }).proof, proof, 'only hs differs');
  assert.equal(call.finish(secrets), clientKey.fingerprint);
});

describe('a holder of S', () => {
  const WINDOW = 8;
  const windowsOf = (bytes) =>
    Array.from({ length: bytes.length - WINDOW + 1 }, (_, at) =>
      bytes.toString('latin1', at, at + WINDOW),
    );

  /** Every packet and the ticket, and the plaintext of every box that S opens. */
  function visibleIn(run, steps) {
    const { S } = spec.openSessionCookie(world.stateDir, run.queries.at(-1).packet);
    const shown = (packets, openBox) =>
      packets
        .filter(({ step }) => steps(step))
        .flatMap(({ packet }) => [packet, openBox(packet, S)]);
    const parts = [...shown(run.queries, spec.openQuery), ...shown(run.replies, spec.openReply)];
    return Buffer.concat([...parts.filter(Boolean), run.ticket]);
  }

  test("reads no part of the client's keys or fingerprint", () => {
    const run = world.exchange({ clientKey, seed: 5 });
    const visible = visibleIn(run, () => true);
    const starts = new Uint8Array(2 ** 24);
    for (let at = 0; at + 3 <= visible.length; at++) starts[visible.readUIntBE(at, 3)] = 1;
    const shows = (bytes) =>
      windowsOf(bytes).some(
        (window, at) => starts[bytes.readUIntBE(at, 3)] && visible.includes(window, 0, 'latin1'),
      );
    for (const secret of [victim.ek, hash(victim.ek), victim.X, victim.fingerprint])
      assert.equal(shows(secret), false);
    const queries = Object.fromEntries(run.queries.map(({ step, packet }) => [step, packet]));
    assert.ok(
      shows(spec.masterInputs(world, queries).clientShare),
      'control: it does read what is under S',
    );
  });

  test('finds nothing in common between two exchanges of one client', () => {
    const steps = (step) => [STEPS.open, STEPS.upload, STEPS.final].includes(step);
    const [first, second] = [6, 7].map((seed) =>
      windowsOf(visibleIn(world.exchange({ clientKey, seed }), steps)),
    );
    const seen = new Set(first);
    assert.deepEqual(
      second.filter((window) => seen.has(window)),
      [],
    );
  });

  test('is sent nothing of the key when it poses as the server, even with one more of its keys', async () => {
    const impostor = await World.create();
    const original = impostor.stateDir;
    for (const keep of [[], ['mlkemSeed'], ['x25519'], ['mlkemSeed', 'x25519']]) {
      impostor.stateDir = join(temporaryFolder(), 'state');
      cpSync(original, impostor.stateDir, { recursive: true, verbatimSymlinks: true });
      rmSync(join(impostor.stateDir, 'public'), { recursive: true });
      const file = { ...identity };
      for (const name of ['mlkemSeed', 'x25519'])
        if (!keep.includes(name)) file[name] = Buffer.alloc(file[name].length, 9);
      writeFileSync(spec.secretFilePath(impostor), spec.concat(...Object.values(file)));
      impostor.restartServer();

      const client = new VirtualClient(impostor, { mode: 'hybrid', clientKey });
      const { queries } = impostor.run(client);
      const isTheServer = keep.length === 2;
      assert.equal(
        queries.some(({ step }) => step === STEPS.upload || step === STEPS.final),
        isTheServer,
      );
      if (isTheServer) client.finish();
      else assert.throws(() => client.finish(), { code: 'CONFIRMATION_FAILED' });
    }
  });
});

// Works out, from outside a process, the secrets that it has handled.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { generateKeyPair } from '../support/internals.mjs';
import { confirm } from '../peer/mceliece.mjs';
import { openProxy } from '../support/proxy.mjs';
import * as specification from '../support/specification.mjs';
import { storedKeys } from '../support/state-directory.mjs';
import { eventually } from './search.mjs';

const { labelled, STEPS } = specification;

/** The nonce tags of the queries that matter here. */
export const TAGS = {
  hello: '0000',
  firstBlock: '0040',
  final: 'feff',
  hybridFinal: 'fefe',
  oneTime: '0081',
  static: '0082',
  request: '00c0',
  lookUp: '00c2',
  read: '00c4',
  upload: '0084',
  clientFinal: 'fefd',
};

const COOKIE_KINDS = [
  'block cookie',
  'one-time ml-kem cookie',
  'static ml-kem cookie',
  'session cookie',
  'mceliece ticket',
  'hybrid ticket',
  'hybrid request ticket',
  'mceliece request ticket',
  'upload key',
  'upload cookie',
  'client ticket',
  'client request ticket',
  'address token key',
];

export const pick = (secrets, ...names) =>
  Object.fromEntries(names.map((name) => [name, secrets[name]]));

/** A proxy that records one exchange, and drops the queries whose tags are in `blocked`. */
export async function openTap(t, serverPort, ...blockedTags) {
  const queries = new Map();
  const replies = new Map();
  const blocked = new Set(blockedTags);
  const tagOf = (packet) => packet.toString('hex', packet.length - 2);
  /** The ends of the tickets that requests and pings have carried. */
  const tickets = new Set();
  function admit(packet) {
    const tag = tagOf(packet);
    queries.set(tag, packet);
    if (tag === TAGS.request) tickets.add(packet.subarray(-40, -24).toString('hex'));
    return !blocked.has(tag);
  }
  const onReply = (packet) =>
    replies.set(tagOf(packet), [...(replies.get(tagOf(packet)) ?? []), packet]);
  const proxy = await openProxy(t, serverPort, { admit, onReply });
  const seen = (tag) => eventually(() => assert.ok(queries.has(tag), `no query is tagged ${tag}`));
  return { ...proxy, queries, replies, tickets, blocked, seen };
}

/** Those in use, without the next. */
export const ringKeys = (stateDir) =>
  Object.fromEntries(
    storedKeys(stateDir)
      .slice(0, -1)
      .map(({ index, key }) => [`cookie key ${index}`, key.subarray(0, 32)]),
  );

export const keysDerivedFrom = (keys) =>
  Object.fromEntries(
    Object.entries(keys).flatMap(([name, key]) =>
      COOKIE_KINDS.map((kind) => [`${kind} key of ${name}`, labelled(kind, key)]),
    ),
  );

function hybridSecrets(
  { stateDir, publicKeyPath, publicFile = readFileSync(publicKeyPath) },
  queries,
) {
  const inputs = specification.masterInputs(
    { stateDir, publicFile },
    {
      [STEPS.final]: queries.get(TAGS.hybridFinal),
      [STEPS.oneTime]: queries.get(TAGS.oneTime),
      [STEPS.static]: queries.get(TAGS.static),
    },
  );
  const { master, key } = specification.hybridKeys(inputs, { ticket: '', requestTicket: '' });
  const shared = ['Z', 'mlkemStatic', 'mlkemOneTime', 'x25519Static', 'x25519OneTime'];
  return { ...pick(inputs, ...shared), master, key };
}

/** Needs the cookie keys, so call it before they rotate away. */
export function exchangeSecrets(identity, queries) {
  const final = queries.get(TAGS.hybridFinal) ?? queries.get(TAGS.final);
  const { S, E, seeds } = specification.openSessionCookie(identity.stateDir, final);
  const e = specification.errorVector(seeds.error);
  const Z = () => confirm(e, specification.openQuery(final, S)).key;
  const keys = queries.has(TAGS.final) ? { key: Z() } : hybridSecrets(identity, queries);
  const root = keys.master ?? keys.key;
  const requestKey = labelled('request key', root);
  return {
    S,
    E,
    errorSeed: seeds.error,
    x25519Seed: seeds.x25519,
    mlkemSeed: seeds.mlkem,
    ...keys,
    exporter: labelled('exporter', root),
    requestKey,
    requestKey1: specification.ratchet(requestKey),
    requestKey2: specification.ratchet(specification.ratchet(requestKey)),
  };
}

export function oneTimeKeyFrom(core, seed) {
  return core.run(generateKeyPair(core, seed)).secretKey;
}

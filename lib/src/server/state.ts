// The state directory, through native/state.
import { resolve } from 'node:path';
import type { Core } from '../engine/core.js';
import { loadCore } from '../node/engines.js';
import { choiceArgument, engineArgument, flagArgument } from '../shared/arguments.js';
import { type Bytes, copyOf, isBytes, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import type { Backend } from './backend.js';
import { type Gate, sharedGate } from './gate.js';
import { unprovenTicket } from './opened-ticket.js';
import { engineOption, identityOptions, ticketOptions } from './option-names.js';
import { refuseSecretAsPath } from './secret-text.js';
import type {
  ClientInfo,
  CookieKeyMode,
  EngineOption,
  Identity,
  IdentityOptions,
  OpenedTicket,
  OpenTicketOptions,
} from './types.js';
import { emitWarning } from './warnings.js';
import * as operations from '../engine/operations/server.js';

/** Absolute, so that a later change of the working directory does not move it. */
export function stateDirArgument(value: unknown): string {
  if (typeof value !== 'string' || value === '' || value.includes('\0'))
    throw invalidArgument('stateDir must be the path of a state directory.');
  refuseSecretAsPath('stateDir', value);
  return resolve(value);
}

export const modeArgument = (value: unknown): CookieKeyMode | undefined =>
  choiceArgument('cookieKeys', value, operations.KEY_MODES);

async function makeIdentity(
  stateDir: string,
  adding: boolean,
  options: IdentityOptions,
): Promise<Identity> {
  const directory = stateDirArgument(stateDir);
  const mode = modeArgument(options.cookieKeys) ?? 'memory';
  const core = await loadCore(engineArgument(options.engine));
  return core.withSeedAsync((seed) => {
    const settings = { stateDir: directory, adding, mode, seed, wallMs: Date.now() };
    return core.runOffThread(operations.makeIdentity(core, settings));
  });
}

/** Creates a state directory with one hybrid identity, as `mctiny-master` does. It must not exist. */
export async function createIdentity(
  stateDir: string,
  options?: IdentityOptions,
): Promise<Identity> {
  return makeIdentity(stateDir, false, identityOptions(options));
}

/** Adds an identity, as `mctiny-master --add` does. Running servers pick it up. */
export async function addIdentity(stateDir: string, options?: EngineOption): Promise<Identity> {
  return makeIdentity(stateDir, true, engineOption(options));
}

async function admitted(gate: Gate, caller: string | undefined): Promise<ClientInfo | undefined> {
  const admission = await gate.admit(caller);
  if (typeof admission === 'object') return admission.client;
  if (admission === 'busy')
    throw new McTinyError(
      'TOO_MANY_REQUESTS',
      'Cannot open the ticket: too many calls of the clients function are pending.',
    );
  const cause = caller ? `the client ${caller} is not admitted` : 'its client has no key';
  throw new McTinyError('NOT_AUTHORIZED', `Cannot open the ticket: ${cause}.`);
}

function ticketArgument(core: Core, ticket: unknown): Bytes {
  if (!isBytes(ticket)) throw invalidArgument('ticket must be a Uint8Array.');
  // One byte too many is enough for the core to refuse a long one.
  return copyOf(ticket.subarray(0, core.sizes.ticket + 1));
}

async function openedTicket(
  core: Core,
  gate: Gate,
  contents: operations.TicketContents,
): Promise<OpenedTicket> {
  const { key, caller } = contents;
  const client = await admitted(gate, caller).catch((error: unknown) => {
    wipe(key, contents.peer);
    throw error;
  });
  return unprovenTicket(core, contents, client);
}

/** Recovers a session's key from its ticket. It names the client once `verify` has passed. */
export async function openTicket(
  stateDir: string,
  ticket: Uint8Array,
  given?: OpenTicketOptions,
): Promise<OpenedTicket> {
  const options = ticketOptions(given);
  const directory = stateDirArgument(stateDir);
  const requireHybrid = flagArgument('requireHybrid', options.requireHybrid, true);
  const core = await loadCore(engineArgument(options.engine));
  const gate = await sharedGate(options.clients, emitWarning);
  const ticketCopy = ticketArgument(core, ticket);
  const contents = await core.withSeedAsync((seed) => {
    const keys = { stateDir: directory, seed, wallMs: Date.now() };
    return core.runOffThread(operations.openTicket(core, ticketCopy, keys, requireHybrid));
  });
  return openedTicket(core, gate, contents);
}

/** The same, with the keys and the clients of a running server. */
export function ticketOpener(
  core: Core,
  keys: Pick<Backend, 'withRing'>,
  gate: Gate,
  requireHybrid: boolean,
): (ticket: Uint8Array) => Promise<OpenedTicket> {
  return async (ticket) => {
    const copy = ticketArgument(core, ticket);
    const contents = keys.withRing((view) =>
      core.run(operations.openTicket(core, copy, view, requireHybrid)),
    );
    return openedTicket(core, gate, contents);
  };
}

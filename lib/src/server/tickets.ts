// What a ticket holds. Anyone who saw it in transit can present it, so it names nobody by itself.
import type { TicketContents } from '../engine/cookie-keys.js';
import type { Core } from '../engine/core.js';
import { Peer } from '../engine/keys.js';
import { loadCore } from '../node/engines.js';
import { type Bytes, copyOf, isBytes, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import {
  checkedLater,
  engineName,
  flag,
  neverBlank,
  type OptionTable,
  readOptions,
} from '../shared/options.js';
import { type Authoriser, sharedAuthoriser } from './authoriser.js';
import { emitWarning } from './errors.js';
import { inDirectory, stateDirArgument } from './keys/state-directory.js';
import type { ClientInfo, OpenedTicket, OpenTicketOptions } from './types.js';

const TICKET_OPTIONS = {
  requireHybrid: flag(true),
  clients: neverBlank(checkedLater),
  engine: engineName,
} satisfies OptionTable<OpenTicketOptions>;

export function ticketArgument(core: Core, ticket: unknown): Bytes {
  if (!isBytes(ticket)) throw invalidArgument('ticket must be a Uint8Array.');
  // One byte too many is enough for the core to refuse a long one.
  return copyOf(ticket.subarray(0, core.sizes.ticket + 1));
}

async function admitted(
  authoriser: Authoriser,
  caller: string | undefined,
): Promise<ClientInfo | undefined> {
  const admission = await authoriser.admit(caller);
  if (typeof admission === 'object') return admission.client;
  if (admission === 'busy')
    throw new McTinyError(
      'TOO_MANY_REQUESTS',
      'Cannot open the ticket: too many calls of the clients function are pending.',
    );
  const cause = caller ? `the client ${caller} is not admitted` : 'its client has no key';
  throw new McTinyError('NOT_AUTHORIZED', `Cannot open the ticket: ${cause}.`);
}

/** Takes ownership of `contents`, and rejects unless their client is admitted. */
export async function openedTicket(
  core: Core,
  authoriser: Authoriser,
  contents: TicketContents,
): Promise<OpenedTicket> {
  const { key } = contents;
  const peer = new Peer(core, contents.peer);
  const { mode, fingerprint, exportKey } = peer;
  const close = (): void => {
    wipe(key);
    peer.wipe();
  };
  const owner = await admitted(authoriser, contents.caller).catch((error: unknown) => {
    close();
    throw error;
  });
  const opened = {
    // A getter, so that logging the result does not log the key.
    get key() {
      return key;
    },
    mode,
    fingerprint,
    client: undefined as ClientInfo | undefined,
    exportKey,
    verify(proof: Uint8Array, context: Uint8Array | string): boolean {
      const valid = peer.verify(proof, context);
      if (valid) opened.client = owner;
      return valid;
    },
    close,
    [Symbol.dispose]: close,
  };
  // JSON would call the getter.
  const toJSON = (): object => ({ ...opened, key: undefined });
  return Object.defineProperty(opened, 'toJSON', { value: toJSON });
}

/** Recovers a session's key from its ticket. It names the client once `verify` has passed. */
export async function openTicket(
  stateDir: string,
  ticket: Uint8Array,
  given?: OpenTicketOptions,
): Promise<OpenedTicket> {
  const { requireHybrid, clients, engine } = readOptions(TICKET_OPTIONS, given);
  const path = stateDirArgument(stateDir);
  const core = await loadCore(engine);
  const authoriser = await sharedAuthoriser(clients, emitWarning);
  const copy = ticketArgument(core, ticket);
  const keys = await inDirectory(path, { engine }, (directory) => directory.readKeys());
  return openedTicket(
    core,
    authoriser,
    keys.useOnce((view) => view.openTicket(copy, requireHybrid)),
  );
}

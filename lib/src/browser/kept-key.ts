// A page's own client key. It is in IndexedDB, whose transactions take turns across tabs.
import { newClientKey, parseClientKey } from '../client/client-key.js';
import type { ClientKey } from '../client/types.js';
import type { Core } from '../engine/core.js';
import { utf8 } from '../shared/bytes.js';
import { clauseOf, hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { browserPlatform } from './platform.js';

const DATABASE = 'mctiny';
const STORE = 'client-keys';

function openDatabase(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(DATABASE, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    request.onsuccess = () => {
      resolve(request.result);
    };
    request.onerror = () => {
      reject(request.error ?? new Error('it does not open'));
    };
  });
}

/** Stores what `change` makes of the entry, and resolves once that is on disk. */
function update(
  database: IDBDatabase,
  name: string,
  change: (stored: unknown) => unknown,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(STORE, 'readwrite', { durability: 'strict' });
    const store = transaction.objectStore(STORE);
    const request = store.get(name);
    request.onsuccess = () => {
      try {
        const value = change(request.result);
        if (value !== request.result) store.put(value, name);
      } catch (error) {
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it is passed on
        reject(error);
      }
    };
    transaction.oncomplete = () => {
      resolve();
    };
    transaction.onabort = () => {
      reject(transaction.error ?? new Error('the write was aborted'));
    };
  });
}

/** Nothing if it is missing or damaged. A later release's key is an error, so that it is not lost. */
function readStored(core: Core, stored: unknown): ClientKey | undefined {
  if (typeof stored !== 'string') return undefined;
  try {
    return parseClientKey(core, utf8(stored), 'the client key that this browser keeps');
  } catch (error) {
    if (hasCode(error, 'BAD_CLIENT_KEY') && error.reason !== 'UNKNOWN_VERSION') return undefined;
    throw error;
  }
}

export async function keepClientKey(name: unknown): Promise<ClientKey> {
  if (typeof name !== 'string' || name === '')
    throw invalidArgument("keepClientKey() needs a name for the key, such as your app's.");
  const core = await browserPlatform.loadCore();
  let database: IDBDatabase | undefined;
  let key!: ClientKey;
  try {
    database = await openDatabase();
    await update(database, name, (stored) => {
      key = readStored(core, stored) ?? newClientKey(core);
      return key.toText();
    });
    return key;
  } catch (cause) {
    (key as ClientKey | undefined)?.close();
    if (cause instanceof McTinyError) throw cause;
    const message = `This browser does not let the page keep a key: ${clauseOf(cause)}.`;
    throw new McTinyError('KEY_UNREADABLE', message, { cause });
  } finally {
    database?.close();
  }
}

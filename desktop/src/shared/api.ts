// Everything that crosses between the window and the main process. None of it is secret.
import type { EngineName, Mode, PacketEvent, Progress, Stats, Step } from 'mctiny';
import type { Order, RigState } from '../../../lib/src/demo/terms.js';
import type { Conversation } from '../../../web/src/tour/visits.js';

export { READING_MS } from '../../../lib/src/demo/terms.js';

/** Stands where a profile's id would, and means the server that the app runs itself. */
export const BUNDLED = 'bundled';

export const MAX_DELAY_MS = 1500;
export const MAX_LOSS = 0.3;
export const RING_SLOTS = 8;
export const CROWD_CLIENTS = 100;
/** Of a restart: long enough for the audience to see packets go unanswered. */
export const DOWNTIME_MS = 400;
export const SAMPLE_BYTES = 100e6;
/** Slow enough to leave time for cutting the sample's connection. */
export const SLOW_LINK_BITS = 100e6;
export const INTERVENTIONS = ['restart', 'rotate', 'crowd'] as const;

export interface KeySummary {
  fingerprint: string;
  hybrid: boolean;
}

export interface Profile extends KeySummary {
  id: string;
  name: string;
  address: string;
}

/** What an unnamed profile is called. */
export const defaultName = (address: string): string => address.replace('udp://', '');

export interface ProfileDraft {
  /** Present to change a saved profile. */
  id?: string;
  name: string;
  address: string;
  /** Of the key that the user was shown and confirmed. */
  fingerprint: string;
  /** What the server's operator published, if the user pasted it. */
  expectedFingerprint?: string;
}

/** The app makes two client keys, and puts one of them on the bundled server's list. */
export type ClientChoice = 'listed' | 'unlisted';

export interface RunSettings {
  /** A profile's id, or `BUNDLED`. */
  server: string;
  engine: EngineName;
  mode: Mode;
  delayMs: number;
  loss: number;
  clientKey?: ClientChoice;
}

export interface Success {
  state: 'done';
  stats: Stats;
  /** In hex. It is public, and what a thief would try. Release 1.0.0 kept none. */
  ticket?: string;
  /** Eight bytes derived from the key, which reveal nothing of it. */
  keyCheck: string;
  /** The same, from the ticket and the bundled server's cookie keys. */
  serverKeyCheck?: string;
  /** The client's key, and the name under which the server admitted it, unless it refused. */
  client?: { fingerprint: string; name?: string };
}

export type Outcome = Success | { state: 'error'; message: string } | { state: 'cancelled' };

export interface Run extends Omit<RunSettings, 'server'> {
  id: string;
  startedAt: string;
  server: { name: string; address: string; fingerprint: string };
  /** What the bundled server was seen to go through meanwhile. */
  interventions: { action: Intervention; atMs: number }[];
  outcome: Outcome;
  conventional?: Transfer;
}

/** How a key's worth of bytes fared at the conventional server, beside a run. */
export interface Transfer {
  state: 'sending' | 'complete' | 'refused' | 'lost';
  sentBytes: number;
}

/** What came of trying the stolen keys on one run's ticket. */
export interface Verdict extends Pick<Run, 'id' | 'startedAt'> {
  /** Whether the run came before the theft, after it, or after a reseed too. */
  when: 'before' | 'after' | 'reseeded';
  /** From the key that the thief recovered, if any. */
  keyCheck: string | undefined;
}

export type Intervention = (typeof INTERVENTIONS)[number];

export interface Trace {
  run: Run;
  steps: Step[];
  events: PacketEvent[];
}

export type TraceFormat = 'json' | 'csv';

export type ServerState =
  | { state: 'starting' }
  | { state: 'running'; pid: number; address: string; fingerprint: string }
  | { state: 'failed'; message: string };

/** From one of the server's own status lines. */
export interface ServerReading {
  residentBytes: number;
  answered: number;
  dropped: number;
  ring: { latest: number; present: number[]; ageSeconds: number };
}

/** From the conventional server itself. */
export interface ConventionalReading {
  port: number;
  pid: number;
  residentBytes: number;
  /** Of unfinished keys, and how many clients those are from. */
  heldBytes: number;
  clients: number;
  turnedAway: number;
}

export interface CrowdState {
  running: boolean;
  /** Clients that sent part of a key, had it answered and fell silent. */
  clients: number;
  /** The size of their answered queries. The conventional server was sent as much. */
  bytes: number;
}

export interface DeliverySettings {
  /** The main process asks the user which file. */
  source: 'sample' | 'file';
  slow: boolean;
  clientKey?: ClientChoice;
}

/** A file's progress over a stream, as the receiving end counts it. */
export interface Delivery {
  receivedBytes: number;
  /** Since the stream opened, or 0 before. */
  elapsedMs: number;
  cuts: number;
  reattached: number;
  /** The name under which the sender was admitted. */
  client: string | undefined;
}

export type DeliveryResult =
  | ({ state: 'ended'; intact: boolean } & Events['delivery'])
  | { state: 'refused' }
  | { state: 'cancelled' };

export interface Snapshot {
  profiles: Profile[];
  runs: Run[];
  server: ServerState;
  notices: string[];
}

export type Command =
  | 'start'
  | 'cancel'
  | 'compare'
  | 'add-server'
  | 'open-trace'
  | 'export-json'
  | 'export-csv'
  | 'clear-history'
  | 'present'
  | 'steal'
  | Intervention;

export interface Requests {
  snapshot(): Snapshot;
  steps(settings: Pick<RunSettings, 'mode' | 'clientKey'>): Step[];
  run(settings: RunSettings): Run;
  /** A native run and then, if that succeeds, one in WASM. */
  compare(settings: Pick<RunSettings, 'server' | 'mode'>): Run[];
  cancel(): void;
  restartServer(): void;
  replaceIdentity(): void;
  rotateKeys(): void;
  reseedKeys(): void;
  stealKeys(): void;
  /** Takes no address: a crowd goes to the app's own two servers or nowhere. */
  startCrowd(): void;
  stopCrowd(): void;
  sendFile(settings: DeliverySettings): DeliveryResult;
  cutConnection(): void;
  stopFile(): void;
  chooseKeyFile(): KeySummary | undefined;
  readKeyFile(path: string): KeySummary;
  fetchKey(url: string): KeySummary;
  saveProfile(draft: ProfileDraft): Profile;
  removeProfile(id: string): void;
  readTrace(id: string): Trace;
  /** Returns the path, unless the user cancels. */
  exportTrace(id: string, format: TraceFormat): string | undefined;
  /** Asks the user for an exported trace. */
  openTrace(): Trace | undefined;
  clearHistory(): void;
  orderRig(order: Order): RigState;
  rigKeyCheck(ticket: string): string;
  /** The tour's client makes one visit at a time, and only to the rig. */
  converse(): Conversation;
  downloadPicture(): void;
  endVisit(): void;
}

export interface Events {
  command: Command;
  notice: string;
  profiles: Profile[];
  runs: Run[];
  started: Step[];
  progress: { progress: Progress; silent: boolean };
  /** Says who is not answering. */
  silence: string;
  intervention: Run['interventions'][number];
  transfer: Transfer;
  server: ServerState;
  reading: ServerReading;
  /** Undefined when its process has gone. */
  conventional: ConventionalReading | undefined;
  crowd: CrowdState;
  theft: Verdict[];
  /** Of a conversation, or of the picture. */
  visit: Progress | Uint8Array;
  delivery: Delivery & { name: string; totalBytes: number };
}

export type Emit = <Name extends keyof Events>(name: Name, payload: Events[Name]) => void;

export type Answer = { value: unknown } | { failure: string };

export type Call<Name extends keyof Requests> = (
  ...args: Parameters<Requests[Name]>
) => Promise<ReturnType<Requests[Name]>>;

/** `window.desktop`. The page names no path: it hands over a file that the user dropped. */
export type Desktop = { [Name in Exclude<keyof Requests, 'readKeyFile'>]: Call<Name> } & {
  readDroppedKey(file: File): Promise<KeySummary>;
  on<Name extends keyof Events>(name: Name, listener: (payload: Events[Name]) => void): void;
};

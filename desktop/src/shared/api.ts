// Everything that crosses between the window and the main process. None of it is secret.
import type { EngineName, Mode, PacketEvent, Progress, Stats, Step } from 'mctiny';

/** Stands where a profile's id would, and means the server that the app runs itself. */
export const BUNDLED = 'bundled';

export const MAX_DELAY_MS = 1500;
export const MAX_LOSS = 0.3;
export const RING_SLOTS = 8;
export const CROWD_CLIENTS = 1000;
export const CROWD_SECONDS = 20;

export interface KeySummary {
  fingerprint: string;
  hybrid: boolean;
}

export interface Profile extends KeySummary {
  id: string;
  name: string;
  address: string;
}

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

export interface RunSettings {
  /** A profile's id, or `BUNDLED`. */
  server: string;
  engine: EngineName;
  mode: Mode;
  delayMs: number;
  loss: number;
}

export interface Success {
  state: 'done';
  stats: Stats;
  /** Eight bytes derived from the key, which reveal nothing of it. */
  keyCheck: string;
  /** The same, from the ticket and the bundled server's cookie keys. */
  serverKeyCheck?: string;
}

export type Outcome = Success | { state: 'error'; message: string } | { state: 'cancelled' };

export interface Run extends Omit<RunSettings, 'server'> {
  id: string;
  startedAt: string;
  server: { name: string; address: string; fingerprint: string };
  /** What the user did to the bundled server meanwhile. */
  interventions: { action: Intervention; atMs: number }[];
  outcome: Outcome;
}

export type Intervention = 'restart' | 'rotate' | 'crowd';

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

export interface CrowdState {
  running: boolean;
  /** Clients that sent part of a key, had it answered and left. */
  clients: number;
  /** The size of their answered queries. */
  bytes: number;
}

export interface Snapshot {
  profiles: Profile[];
  runs: Run[];
  server: ServerState;
  steps: Record<Mode, Step[]>;
  notices: string[];
}

export type Command =
  | 'start'
  | 'cancel'
  | 'compare'
  | 'add-server'
  | 'export-json'
  | 'export-csv'
  | 'clear-history'
  | Intervention;

export interface Requests {
  snapshot(): Snapshot;
  run(settings: RunSettings): Run;
  /** A native run and then, if that succeeds, one in WASM. */
  compare(settings: Pick<RunSettings, 'server' | 'mode'>): Run[];
  cancel(): void;
  restartServer(): void;
  rotateKeys(): void;
  /** Takes no address: a crowd goes to the bundled server or nowhere. */
  startCrowd(): void;
  stopCrowd(): void;
  chooseKeyFile(): KeySummary | undefined;
  readKeyFile(path: string): KeySummary;
  fetchKey(url: string): KeySummary;
  saveProfile(draft: ProfileDraft): Profile;
  removeProfile(id: string): void;
  readTrace(id: string): Trace;
  /** Returns the path, unless the user cancels. */
  exportTrace(id: string, format: TraceFormat): string | undefined;
  clearHistory(): void;
}

export interface Events {
  command: Command;
  notice: string;
  profiles: Profile[];
  runs: Run[];
  started: RunSettings;
  progress: Progress;
  server: ServerState;
  reading: ServerReading;
  crowd: CrowdState;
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

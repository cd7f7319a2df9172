// What the tour needs from the page or the app, and what a stop gets from the tour.
import type { Progress, Step } from 'mctiny';
import type { Order, RigState } from '../../../lib/src/demo/terms.js';
import type { Conversation } from './visits.js';

export interface Host {
  steps(): Promise<Step[]>;
  /** False where the page is hosted without `mctiny demo`. Then only `converse` works. */
  hasRig(): Promise<boolean>;
  order(order: Order): Promise<RigState>;
  keyCheckOf(ticket: string): Promise<string>;
  converse(onProgress: (progress: Progress) => void, signal: AbortSignal): Promise<Conversation>;
  download(onChunk: (chunk: Uint8Array) => void, signal: AbortSignal): Promise<void>;
}

/** One showing of one stop. Once the presenter has moved on, nothing here has any effect. */
export interface Scene {
  /** Undefined without a rig. */
  keyCheckOf(ticket: string): Promise<string | undefined>;
  show(picture: HTMLElement): void;
  say(text: string): void;
  /** Gives the presenter's next press this meaning, and resolves at that press. */
  cue(label: string): Promise<void>;
  order(order: Order): Promise<RigState>;
  /** Reads the rig again and again, until `isOver`. */
  watch(isOver: (state: RigState) => boolean): Promise<RigState>;
  /** `onBlock` hears of each part of the public key that the server confirms. */
  converse(onBlock: (index: number) => void): Promise<Conversation>;
  download(onChunk: (chunk: Uint8Array) => void): Promise<void>;
  sleep(ms: number): Promise<void>;
}

export interface Stop {
  title: string;
  /** Explains, and holds whatever happens next. */
  text: string;
  /** What cannot be shown without a rig, if anything. */
  needs?: string;
  /** Resolves to a sentence on what was seen to happen. */
  play(scene: Scene): Promise<string>;
}

// One timer for all streams. Waits are counted in its ticks, so that a process that was suspended
// or busy does not take its own absence for its peers' silence.
import { clearInterval, holdTimer, setInterval } from '../shared/clock.js';

export interface Ticking {
  /** Called about once a second. */
  tick(): void;
}

const TICK_MS = 1000;

const members = new Set<Ticking>();
let timer: ReturnType<typeof setInterval> | undefined;

export function tickAll(): void {
  for (const member of members) member.tick();
}

export function startTicking(member: Ticking): void {
  members.add(member);
  if (timer === undefined) holdTimer((timer = setInterval(tickAll, TICK_MS)), false);
}

export function stopTicking(member: Ticking): void {
  members.delete(member);
  if (members.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}

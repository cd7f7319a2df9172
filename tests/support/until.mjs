import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for something that no event announces. */
export async function until(condition, what = String(condition)) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(10))
    assert.ok(Date.now() < deadline, `never came true: ${what}`);
}

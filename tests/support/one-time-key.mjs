// Making a one-time key is most of an exchange's work. Tests of other things reuse one.
import { generateOneTimeKey, loadCore, OneTimeKeyPool } from './internals.mjs';

export const oneTimeKey = { ...(await generateOneTimeKey(await loadCore())), wipe() {} };

export const keyPool = new OneTimeKeyPool(1, async () => oneTimeKey);

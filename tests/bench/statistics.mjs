import { fail } from '../../scripts/lib/shell.mjs';

export function percentile(samples, fraction) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(fraction * samples.length) - 1];
}

/** A row of the results, from samples. A row without a baseline has only our figures. */
export function row(ours, baseline, unit = 'ms') {
  const own = { ours: percentile(ours, 0.5), oursP95: percentile(ours, 0.95), unit };
  if (!baseline) return own;
  // Neighbours in time met the same machine, whose speed may jump by a third.
  const ratios = ours.map((sample, round) => sample / baseline[round % baseline.length]);
  return {
    ...own,
    baseline: percentile(baseline, 0.5),
    baselineP95: percentile(baseline, 0.95),
    ratio: percentile(ratios, 0.5),
  };
}

export async function repeat(count, measureOnce) {
  const samples = [];
  for (let i = 0; i < count; i++) samples.push(await measureOnce(i));
  return samples;
}

/** Runs the contenders in turn, and gives the samples of each. */
export async function alternate({ rounds, warmUp = 0 }, ...contenders) {
  const samples = contenders.map(() => []);
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const [i, contender] of contenders.entries()) samples[i].push(await contender(round));
  }
  return samples.map((each) => each.slice(warmUp));
}

export const column = (samples, name) => samples.map((sample) => sample[name]);

/** Runs each of a group's measurements, or the one that `only` names. */
export async function measureParts(parts, only) {
  if (only && !(only in parts)) fail(`the parts are ${Object.keys(parts).join(', ')}`);
  const results = {};
  for (const [name, measure] of Object.entries(parts)) {
    if ((only ?? name) === name) results[name] = await measure();
  }
  return results;
}

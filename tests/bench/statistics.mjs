export function percentile(samples, fraction) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(fraction * samples.length) - 1];
}

/** A row of the results, from samples in ms. A row without a baseline has only our figures. */
export function row(ours, baseline) {
  const own = { ours: percentile(ours, 0.5), oursP95: percentile(ours, 0.95), unit: 'ms' };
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

export function percentile(samples, fraction) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(fraction * samples.length) - 1];
}

/** A row of the results, from samples in ms. A row without a baseline has only our figures. */
export function row(ours, baseline) {
  const own = { ours: percentile(ours, 0.5), oursP95: percentile(ours, 0.95), unit: 'ms' };
  if (!baseline) return own;
  const median = percentile(baseline, 0.5);
  return {
    ...own,
    baseline: median,
    baselineP95: percentile(baseline, 0.95),
    ratio: own.ours / median,
  };
}

export async function repeat(count, measureOnce) {
  const samples = [];
  for (let i = 0; i < count; i++) samples.push(await measureOnce(i));
  return samples;
}

// The paper's Table 1, and a check of recorded packets against it.
import assert from 'node:assert/strict';
import { stepOf } from '../peer/protocol.mjs';

const PHASES = [
  { packets: 1, query: 810, reply: 121 },
  { packets: 952, query: 1226, reply: 140 },
  { packets: 17, query: 1185, reply: 133 },
  { packets: 1, query: 315, reply: 315 },
];

export const TOTALS = {
  packetsSent: 971,
  packetsReceived: 971,
  bytesSent: 1_188_422,
  bytesReceived: 135_977,
};

/** Copies of one step count once. */
export function assertTable1(packets, direction) {
  const steps = PHASES.map(() => new Set());
  for (const packet of packets) {
    const step = stepOf(packet);
    assert.ok(step, `a ${direction} with a tag that is not the paper's`);
    assert.equal(packet.length, PHASES[step.phase][direction]);
    steps[step.phase].add(step.index);
  }
  assert.deepEqual(
    steps.map((indices) => indices.size),
    PHASES.map((phase) => phase.packets),
  );
}

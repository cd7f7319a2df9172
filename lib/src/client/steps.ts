import { type Core, MODES } from '../engine/core.js';
import { describeKind, locateStep, type StepKind } from '../engine/operations/steps.js';
import { choiceArgument, flagArgument, optionsOf } from '../shared/arguments.js';
import { invalidArgument } from '../shared/errors.js';
import type { PacketLayout, Step } from '../shared/types.js';

const stepOptions = optionsOf<{ clientKey?: unknown }>()('clientKey');

function layoutOf({ bytes, fields }: StepKind['query'], tag: PacketLayout['tag']): PacketLayout {
  return { bytes, tag, fields: fields.map((field) => ({ ...field })) };
}

export function describeStepsOn(
  core: Core,
  mode: unknown,
  options?: { clientKey?: unknown },
): Step[] {
  const chosen = choiceArgument('mode', mode, MODES) ?? 'hybrid';
  const withKey = flagArgument('clientKey', stepOptions(options).clientKey, false);
  if (withKey && chosen !== 'hybrid') throw invalidArgument("A clientKey needs mode: 'hybrid'.");
  const steps: Step[] = [];
  let shared: StepKind | undefined;
  for (;;) {
    const name = { step: steps.length, mode: chosen, withKey };
    const place = locateStep(core, name);
    if (!place) return steps;
    // The steps of a kind are numbered together, and a page wants a thousand of them as it loads.
    if (!shared || place.index === 0) shared = describeKind(core, name);
    steps.push({
      kind: shared.kind,
      phase: shared.phase,
      index: place.index,
      query: layoutOf(shared.query, place.queryTag),
      reply: layoutOf(shared.reply, place.replyTag),
    });
  }
}

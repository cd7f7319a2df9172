// native/binding/step_operations.c
import type { Mode, PacketLayout, Step } from '../../shared/types.js';
import { type Core, MODES, textIn } from '../core.js';

export interface StepName {
  step: number;
  mode: Mode;
  withKey: boolean;
}

export interface StepPlace {
  index: number;
  queryTag: PacketLayout['tag'];
  replyTag: PacketLayout['tag'];
}

export type StepKind = Pick<Step, 'kind' | 'phase'> &
  Record<'query' | 'reply', Omit<PacketLayout, 'tag'>>;

/** Nothing past the last step. */
export function locateStep(core: Core, { step, mode, withKey }: StepName): StepPlace | undefined {
  const results = core.call('locate_step', step, MODES.indexOf(mode), Number(withKey));
  if (!results[0]) return undefined;
  return {
    index: results[1],
    queryTag: [results[2], results[3]],
    replyTag: [results[4], results[5]],
  };
}

export function describeKind(core: Core, { step, mode, withKey }: StepName): StepKind {
  const text = core.buffer('text');
  core.call('describe_kind', text, step, MODES.indexOf(mode), Number(withKey));
  return JSON.parse(textIn(text)) as StepKind;
}

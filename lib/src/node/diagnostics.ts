// The client's messages, on `node:diagnostics_channel` and under NODE_DEBUG=mctiny.
import { channel } from 'node:diagnostics_channel';
import { debuglog } from 'node:util';
import { queueMicrotask } from '../shared/clock.js';
import type { Publish } from '../shared/diagnostics.js';
import { messageOf } from '../shared/errors.js';
import { printableJson } from '../shared/printable.js';

const log = debuglog('mctiny');

export const publish: Publish = (topic, message) => {
  if (log.enabled) {
    const { type, ...rest } = {
      ...message,
      error: 'error' in message ? messageOf(message.error) : undefined,
    };
    // An error may quote a relay, or a certificate.
    log('%s %s %s', topic, type, printableJson(rest));
  }
  const subscribers = channel(`mctiny:${topic}`);
  // Later, so that a subscriber that closes the client does not find it in the middle of a step.
  if (subscribers.hasSubscribers)
    queueMicrotask(() => {
      subscribers.publish(message);
    });
};

// The `services` option: who may use which service. It is read at each question, so changes count.
import type { Fault } from '../engine/stream.js';
import { invalidArgument } from '../shared/errors.js';
import { kindOf } from '../shared/kinds.js';
import { type Check, serviceName } from '../shared/options.js';
import type { ClientInfo, Services } from './types.js';

export const serviceRules: Check<Services> = (value, name) => {
  if (kindOf(value) !== 'Object') throw invalidArgument(`${name} must be { service: [names] }.`);
  for (const [service, rule] of Object.entries(value as object)) {
    if (service !== '') serviceName(service, `Each name in ${name}`);
    if (!Array.isArray(rule) || rule.some((each) => typeof each !== 'string'))
      throw invalidArgument(`${name}['${service}'] must be a list of clients' names, or ['*'].`);
  }
  return value as Services;
};

/** Without `services`, the handler decides. */
export function objectionOf(
  services: Services | undefined,
  service: string,
  client: ClientInfo | undefined,
): Fault | undefined {
  if (!services) return undefined;
  if (!Object.hasOwn(services, service)) return 'UNKNOWN_SERVICE';
  // The application may have put anything there since the start.
  const rule: unknown = services[service];
  const isAllowed =
    Array.isArray(rule) && (rule.includes('*') || rule.includes(client?.name ?? '*'));
  return isAllowed ? undefined : 'SERVICE_FORBIDDEN';
}

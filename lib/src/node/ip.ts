// IP addresses as sockets and headers spell them.
import { isIP, isIPv4, isIPv6 } from 'node:net';

/** As a `BlockList` names it. */
export const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** The IP address in "address" or "address:port", if there is one. */
export function addressIn(text: string): string | undefined {
  const withPort = /^\[(.*)\]:\d+$|^([\d.]+):\d+$/.exec(text);
  const address = (withPort?.[1] ?? withPort?.[2] ?? text).replace(/^::ffff:(?=\d+\.)|%.*/gi, '');
  return isIP(address) ? address : undefined;
}

export const shortestIPv6 = (address: string): string =>
  new URL(`http://[${address}]`).hostname.slice(1, -1);

/** All eight, in hexadecimal. An IPv4 address is mapped into IPv6. */
export function groupsOf(address: string): string[] {
  const halves = shortestIPv6(isIPv4(address) ? `::ffff:${address}` : address).split('::');
  const [front = [], back = []] = halves.map((half) => half.match(/\w+/g) ?? []);
  return [...front, ...Array<string>(8 - front.length - back.length).fill('0'), ...back];
}

/** The range that one customer controls: an IPv4 address or an IPv6 /64. */
export const subscriberOf = (address: string): string =>
  isIPv4(address) ? address : groupsOf(address).slice(0, 4).join(':');

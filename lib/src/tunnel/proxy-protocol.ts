// Version 2 of HAProxy's PROXY protocol: a header that tells a target who is calling.
import { isIPv4 } from 'node:net';
import { addressIn, groupsOf, shortestIPv6 } from '../node/ip.js';
import type { ServedSocket } from '../server/stream-listener.js';
import type { Visitor } from '../stream/pending-connection.js';

/** The signature, and then version 2 with the command PROXY. */
const START = Buffer.from('\r\n\r\n\0\r\nQUIT\n\x21', 'latin1');
const FAMILY_AT = START.length;
const FIXED_BYTES = FAMILY_AT + 3;
const FAMILIES = { unknown: 0x00, tcp4: 0x11, tcp6: 0x21 };
/** The first types that the protocol leaves to applications. */
const FIELDS = { name: 0xe0, fingerprint: 0xe1, service: 0xe2 };
/** Receivers limit a header's size. A name that was cut short could be someone else's, so it is left out. */
const MAX_FIELD_BYTES = 255;

const uint16 = (value: number): Buffer => Buffer.of(value >> 8, value & 255);

const ipv6Bytes = (address: string): Buffer =>
  Buffer.concat(groupsOf(address).map((group) => uint16(parseInt(group, 16))));

function addressesOf(socket: ServedSocket): [family: number, ...parts: Buffer[]] {
  const [from, to] = [socket.remoteAddress, socket.localAddress].map((at) => addressIn(at ?? ''));
  if (!from || !to) return [FAMILIES.unknown];
  const ports = [socket.remotePort, socket.localPort].map((port) => uint16(port ?? 0));
  if (!isIPv4(from) || !isIPv4(to))
    return [FAMILIES.tcp6, ipv6Bytes(from), ipv6Bytes(to), ...ports];
  return [FAMILIES.tcp4, Buffer.from(`${from}.${to}`.split('.').map(Number)), ...ports];
}

function field(type: number, text: string | undefined): Buffer[] {
  const value = Buffer.from(text ?? '');
  const fits = value.length > 0 && value.length <= MAX_FIELD_BYTES;
  return fits ? [Buffer.of(type), uint16(value.length), value] : [];
}

export function createHeader(socket: ServedSocket): Buffer {
  const { client } = socket.session;
  const [family, ...addresses] = addressesOf(socket);
  const body = Buffer.concat([
    ...addresses,
    ...field(FIELDS.name, client?.name),
    ...field(FIELDS.fingerprint, client?.fingerprint),
    ...field(FIELDS.service, socket.service),
  ]);
  return Buffer.concat([START, Buffer.of(family), uint16(body.length), body]);
}

/** How long the header is, as far as its first bytes tell. */
export function headerLength(start: Buffer): number {
  return FIXED_BYTES + (start.length < FIXED_BYTES ? 0 : start.readUInt16BE(FAMILY_AT + 1));
}

function formatAddress(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join('.');
  return shortestIPv6(bytes.toString('hex').replace(/.{4}(?=.)/g, '$&:'));
}

/** Throws unless it is a whole header. */
export function callerIn(header: Buffer): Visitor {
  if (!START.equals(header.subarray(0, START.length))) throw new Error('It is no PROXY header.');
  const size = { [FAMILIES.tcp4]: 4, [FAMILIES.tcp6]: 16 }[header.readUInt8(FAMILY_AT)] ?? 0;
  const portsAt = FIXED_BYTES + 2 * size;
  const fields = new Map<number, string>();
  for (let at = size ? portsAt + 4 : portsAt; at < header.length;) {
    const end = at + 3 + header.readUInt16BE(at + 1);
    if (end > Math.min(header.length, at + 3 + MAX_FIELD_BYTES))
      throw new Error('A field of the PROXY header is too long.');
    fields.set(header.readUInt8(at), header.toString('utf8', at + 3, end));
    at = end;
  }
  const fingerprint = fields.get(FIELDS.fingerprint);
  const source = header.subarray(FIXED_BYTES, FIXED_BYTES + size);
  return {
    remote: size
      ? { address: formatAddress(source), port: header.readUInt16BE(portsAt) }
      : undefined,
    client: fingerprint ? { fingerprint, name: fields.get(FIELDS.name) } : undefined,
  };
}

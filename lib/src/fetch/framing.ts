// A request as the bytes of HTTP/1.1.
import { type Bytes, concatenate, isBytes, utf8 } from '../shared/bytes.js';
import { isArrayBuffer } from '../shared/kinds.js';
import { type HttpRequest, isSource, type Source } from './request.js';

/** These frame a message or steer its connection, so a caller's would make two requests of one. */
const OUR_HEADERS =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/;
/** These say so even when they have no content. */
const WITH_CONTENT = ['POST', 'PUT', 'PATCH', 'QUERY', 'PROPFIND', 'PROPPATCH'];
/** Up to this, a body shares a record with its head. */
const SMALL_BODY_BYTES = 2 ** 15;
const LINE_END = Uint8Array.of(13, 10);

function headOf({ url, method, headers }: HttpRequest, length: number | undefined): Bytes {
  let text = `${method} ${url.pathname}${url.search} HTTP/1.1\r\nhost: ${url.host}\r\n`;
  for (const [name, value] of headers) if (!OUR_HEADERS.test(name)) text += `${name}: ${value}\r\n`;
  if (!headers.has('accept')) text += 'accept: */*\r\n';
  if (length === undefined) text += 'transfer-encoding: chunked\r\n';
  else if (length > 0 || WITH_CONTENT.includes(method)) text += `content-length: ${length}\r\n`;
  text += '\r\n';
  // A header's characters are bytes.
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function* chunksOf(source: Source): AsyncGenerator<Uint8Array> {
  for (let next = await source.read(); !next.done; next = await source.read()) {
    const { value } = next;
    const bytes = typeof value === 'string' ? utf8(value) : value;
    if (ArrayBuffer.isView(bytes))
      yield new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    else if (isArrayBuffer(bytes)) yield new Uint8Array(bytes);
    else throw new Error('it gave something other than bytes');
  }
}

async function* chunked(request: HttpRequest, source: Source): AsyncGenerator<Uint8Array> {
  yield headOf(request, undefined);
  for await (const chunk of chunksOf(source)) {
    // An empty chunk would end the body.
    if (chunk.length > 0)
      yield concatenate([utf8(`${chunk.length.toString(16)}\r\n`), chunk, LINE_END]);
  }
  yield utf8('0\r\n\r\n');
}

/** The last piece waits for the source's end, or the server would take a longer body for whole. */
async function* sized(
  request: HttpRequest,
  source: Source,
  length: number,
): AsyncGenerator<Uint8Array> {
  let [piece, left]: [Uint8Array, number] = [headOf(request, length), length];
  if (left > 0) yield piece;
  for await (const chunk of chunksOf(source)) {
    if (chunk.length > 0) [piece, left] = [chunk, left - chunk.length];
    if (left < 0) break;
    if (left > 0) yield chunk;
  }
  if (left !== 0) throw new Error(`it does not have the ${length} bytes of its Content-Length`);
  yield piece;
}

export function bytesOf(request: HttpRequest): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
  const { body = new Uint8Array(), headers } = request;
  if (isBytes(body)) {
    const parts = [headOf(request, body.length), body];
    return body.length <= SMALL_BODY_BYTES ? [concatenate(parts)] : parts;
  }
  if (!isSource(body)) return sized(request, body.stream().getReader(), body.size);
  const declared = headers.get('content-length') ?? '';
  return /^\d{1,15}$/.test(declared) ? sized(request, body, +declared) : chunked(request, body);
}

// Runs in a page. The floor for an exchange there: its queries' bytes, through the relay and back.

/** `movingMs` runs from the first byte written, and `totalMs` from opening the transport. */
export async function timeEcho(relay, steps) {
  const sizes = steps.map(({ query }) => query.bytes);
  const frames = new Uint8Array(sizes.reduce((sum, size) => sum + 2 + size, 0));
  for (let i = 0, at = 0; i < sizes.length; at += 2 + sizes[i++]) {
    frames.set([sizes[i] >> 8, sizes[i]], at);
    crypto.getRandomValues(frames.subarray(at + 2, at + 2 + sizes[i]));
  }
  const serverCertificateHashes = relay.certificateHashes.map((hex) => ({
    algorithm: 'sha-256',
    value: Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16)),
  }));

  const openedAt = performance.now();
  const url = `https://127.0.0.1:${relay.port}/echo`;
  const transport = new WebTransport(url, { serverCertificateHashes });
  await transport.ready;
  const { readable, writable } = await transport.createBidirectionalStream();
  // Nothing resends a lost echo, so closing turns a hang into an error.
  const watchdog = setTimeout(() => transport.close(), 10_000);
  const reader = readable.getReader();
  const writtenAt = performance.now();
  void writable.getWriter().write(frames);
  for (let received = 0; received < frames.length;) {
    received += (await reader.read()).value.length;
  }
  const endedAt = performance.now();
  clearTimeout(watchdog);
  transport.close();
  return { movingMs: endedAt - writtenAt, totalMs: endedAt - openedAt };
}

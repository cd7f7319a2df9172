// tcp-download.mjs serve ADDRESS        sends zeros to whoever connects
// tcp-download.mjs fetch ADDRESS PORT   warms up, then counts bytes until SIGUSR2
import { connect, createServer } from 'node:net';

const WARM_UP_MS = 1500;
const LIFETIME_MS = 120_000;
const [role, host, port] = process.argv.slice(2);
const print = (record) => console.log(JSON.stringify(record));
setTimeout(() => process.exit(1), LIFETIME_MS);

if (role === 'serve') {
  // Larger than any socket buffer, so that every write waits for a drain.
  const chunk = Buffer.alloc(1 << 24);
  const server = createServer((socket) =>
    socket
      .on('error', () => {})
      .on('drain', () => socket.write(chunk))
      .write(chunk),
  );
  server.listen(0, host, () => print({ port: server.address().port }));
} else {
  const socket = connect(Number(port), host)
    .on('error', () => {})
    .resume();
  setTimeout(() => {
    const before = socket.bytesRead;
    process.on('SIGUSR2', () => print({ bytes: socket.bytesRead - before }));
    print({});
  }, WARM_UP_MS);
}

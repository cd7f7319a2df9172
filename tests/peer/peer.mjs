#!/usr/bin/env node
// A second implementation of mctiny6960119 to test against. Prints JSON lines.
//   peer.mjs client PUBLIC_KEY_FILE HOST PORT   one exchange with the server at HOST PORT
//   peer.mjs server PUBLIC_KEY_FILE HOST PORT   writes a new public key there, then serves
import { readFileSync, writeFileSync } from 'node:fs';
import { Client, Server } from './protocol.mjs';
import { drive, listen } from './udp.mjs';

const [role, keyFile, host, port] = process.argv.slice(2);
const print = (record) => console.log(JSON.stringify(record));

if (role === 'client' && port) {
  const client = new Client(readFileSync(keyFile));
  const totals = await drive(client, host, Number(port));
  if (!client.sessionKey) throw new Error('the final ciphertext does not decapsulate');
  print({
    sessionKey: client.sessionKey.toString('hex'),
    ticket: client.ticket.toString('hex'),
    ...totals,
  });
} else if (role === 'server' && port) {
  const server = new Server();
  writeFileSync(keyFile, server.keyPair.publicKey);
  const socket = await listen(server, host, Number(port), (key) =>
    print({ sessionKey: key.toString('hex') }),
  );
  print({ port: socket.address().port });
} else {
  console.error('usage: peer.mjs client|server PUBLIC_KEY_FILE HOST PORT');
  process.exitCode = 2;
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, temporaryFolder } from './programs.mjs';

/** Resolves to { key, cert, certPath }: self-signed, for one IP address. */
export async function makeCertificate(ip = '127.0.0.1') {
  const folder = temporaryFolder();
  const [keyPath, certPath] = [join(folder, 'key.pem'), join(folder, 'cert.pem')];
  await output('openssl', [
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'.split(' '),
    ...['-subj', `/CN=${ip}`, '-addext', `subjectAltName=IP:${ip}`],
    ...['-keyout', keyPath, '-out', certPath],
  ]);
  return { key: readFileSync(keyPath), cert: readFileSync(certPath), certPath };
}

// Real servers, on a host of hosts.mjs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { which } from '../../scripts/lib/shell.mjs';
import { output, temporaryFolder } from '../support/programs.mjs';
import { eventually, listening } from './hosts.mjs';
import { postgresCommands } from './postgres.mjs';

/** Resolves to the key of the user `tester`. */
export async function startSshd(far) {
  const folder = temporaryFolder();
  const [hostKey, userKey] = ['host', 'user'].map((name) => join(folder, name));
  for (const path of [hostKey, userKey])
    await output('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', path]);
  // Its users and its folder in /run exist only in the mount namespace that each command gets.
  const users = join(folder, 'passwd');
  writeFileSync(users, `tester:*:0:0::${folder}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n`);
  const prepare =
    'mount --bind "$0" /etc/passwd && mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd';
  const settings = [
    'ListenAddress=127.0.0.1:22',
    `AuthorizedKeysFile=${userKey}.pub`,
    ...['PidFile=none', 'StrictModes=no', 'PermitUserRC=no', 'LogLevel=ERROR'],
  ];
  const flags = ['-D', '-e', '-f', '/dev/null', '-h', hostKey];
  const sshd = [which('sshd'), ...flags, ...settings.map((each) => `-o${each}`)];
  far.spawn('sh', '-c', `${prepare} && exec "$@"`, users, ...sshd);
  await eventually('sshd listens', listening(far, 22));
  return userKey;
}

export async function startPostgres(far, socketFolder = '') {
  const { create, serve } = postgresCommands('-h', '127.0.0.1', '-k', socketFolder);
  await far.output(...create);
  far.spawn(...serve);
  const ready = () => far.run('pg_isready', '-h', '127.0.0.1');
  await eventually('PostgreSQL is ready', async () => (await ready()).status === 0);
}

/** `servers` go in its `http` block, and one of them listens on `port`. */
export async function startNginx(far, port, servers) {
  const folder = temporaryFolder();
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const config = `daemon off; master_process off; user root; pid pid; events {}
    http { access_log off; ${paths.join(' ')} ${servers} }`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  far.spawn('nginx', '-e', 'stderr', '-p', folder, '-c', 'nginx.conf');
  await eventually('nginx listens', listening(far, port));
}

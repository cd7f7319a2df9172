// Two hosts on one wire: network namespaces of the test's own, which reach nothing else.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { output, run, start } from '../support/programs.mjs';

const PATIENCE_MS = 60_000;

export async function eventually(what, holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
  }
}

/** A namespace has no name, so it goes with its last process. Those go with this one, however it ends. */
export async function createHost(t, address) {
  const holder = await start('unshare', ['--net', 'sh', '-c', 'echo {}; exec cat']);
  const inside = (command) => [
    ...['--pdeathsig=KILL', 'nsenter', `--net=/proc/${holder.pid}/ns/net`, 'unshare', '--mount'],
    ...command,
  ];
  const ip = (command) => output('setpriv', inside(['ip', ...command.split(' ')]));
  const stops = [];
  t.after(async () => {
    await Promise.all(stops.map((stop) => stop()));
    await holder.stop();
  });
  await ip('link set lo up');
  return {
    pid: holder.pid,
    address,
    ip,
    /** What goes before a command to run it here. */
    prefix: ['setpriv', ...inside([])],
    run: (...command) => run('setpriv', inside(command)),
    output: (...command) => output('setpriv', inside(command)),
    /** For a program that prints JSON lines. */
    async start(...command) {
      const program = await start('setpriv', inside(command));
      stops.push(program.stop);
      return program;
    },
    spawn(...command) {
      const child = spawn('setpriv', inside(command), { stdio: ['pipe', 'pipe', 'inherit'] });
      const exited = once(child, 'exit').then(([status]) => status);
      stops.push(() => (child.kill('SIGINT'), exited));
      return Object.assign(child, { exited });
    },
  };
}

/** Each end is a host, and its address on that wire. */
export async function wireUp(wire, ...ends) {
  const [[one], [other]] = ends;
  await one.ip(`link add ${wire} type veth peer name ${wire} netns ${other.pid}`);
  for (const [host, address = host.address] of ends) {
    await host.ip(`address add ${address}/24 dev ${wire}`);
    await host.ip(`link set ${wire} up`);
  }
}

export const listening = (host, port) => async () =>
  (await host.output('ss', '-Hltn', `sport = ${port}`)) !== '';

export async function createHosts(t) {
  const near = await createHost(t, '192.0.2.2');
  const far = await createHost(t, '192.0.2.1');
  await wireUp('wire', [near], [far]);
  return { near, far };
}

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

async function createHost(t, role, address) {
  const name = `mctiny-${process.pid}-${role}`;
  const inside = (command) => ['netns', 'exec', name, ...command];
  const ip = (command) => output('ip', ['-n', name, ...command.split(' ')]);
  await output('ip', ['netns', 'add', name]);
  const stops = [];
  t.after(async () => {
    await Promise.all(stops.map((stop) => stop()));
    await output('ip', ['netns', 'delete', name]);
  });
  await ip('link set lo up');
  return {
    name,
    address,
    ip,
    run: (...command) => run('ip', inside(command)),
    output: (...command) => output('ip', inside(command)),
    /** For a program that prints JSON lines. */
    async start(...command) {
      const program = await start('ip', inside(command));
      stops.push(program.stop);
      return program;
    },
    spawn(...command) {
      const child = spawn('ip', inside(command), { stdio: ['pipe', 'pipe', 'inherit'] });
      const exited = once(child, 'exit').then(([status]) => status);
      stops.push(() => (child.kill('SIGINT'), exited));
      return Object.assign(child, { exited });
    },
  };
}

export async function createHosts(t) {
  const near = await createHost(t, 'near', '192.0.2.2');
  const far = await createHost(t, 'far', '192.0.2.1');
  await near.ip(`link add wire type veth peer name wire netns ${far.name}`);
  for (const host of [near, far]) {
    await host.ip(`address add ${host.address}/24 dev wire`);
    await host.ip('link set wire up');
  }
  return { near, far };
}

// The commands that are the bundled programs under another name.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type ProgramName, programPath } from '../node/programs.js';
import { type Command, FAILURE } from './command.js';

const DEFAULT_LISTENER = ['127.0.0.1', '4433'];
const NO_LISTENER = ['--help', '-h', '--version', '--check'];
const TAKE_A_VALUE = ['--files', '--max-file-rate', '--workers', '--metrics', '--status-interval'];

/** Runs a program in this terminal, and resolves to its exit status. */
async function runProgram(name: ProgramName, args: string[]): Promise<number> {
  // The pipe closes however this process ends, and the program stops with it.
  const child = spawn(programPath(name), ['--exit-with-stdin', ...args], {
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.stdin.end());
  const [status] = (await once(child, 'exit')) as [number | null];
  return status ?? FAILURE;
}

export const serveCommand: Command = {
  synopsis: 'DIR [ADDRESS [PORT]]',
  summary: `Run mctiny-server, by default on ${DEFAULT_LISTENER.join(':')}`,
  run(args) {
    const given = args.filter(
      (arg, i) => !arg.startsWith('-') && !TAKE_A_VALUE.includes(args[i - 1] ?? ''),
    );
    const complete = given.length === 0 || args.some((arg) => NO_LISTENER.includes(arg));
    return runProgram('mctiny-server', [
      ...args,
      ...(complete ? [] : DEFAULT_LISTENER.slice(given.length - 1)),
    ]);
  },
};

export const relay: Command = {
  synopsis: '--upstream HOST:PORT',
  summary: 'Run mctiny-relay, which lets browsers reach a server',
  run: (args) => runProgram('mctiny-relay', args),
};

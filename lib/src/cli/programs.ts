// Running the bundled programs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { type ProgramName, programPath } from '../node/files.js';
import { FAILURE } from './command.js';

/** Runs a program in this terminal, and resolves to its exit status. */
export async function runProgram(name: ProgramName, args: string[]): Promise<number> {
  // The pipe closes however this process ends, and the program stops with it.
  const child = spawn(programPath(name), ['--exit-with-stdin', ...args], {
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.stdin.end());
  const [status] = (await once(child, 'exit')) as [number | null];
  return status ?? FAILURE;
}

export interface RunningProgram<Ready> {
  /** The JSON line that the program printed once it was listening. */
  ready: Ready;
  /** Resolves when the program has ended, for any reason. */
  ended: Promise<unknown>;
  stop(): Promise<unknown>;
}

/** Starts the server or the relay in the background. */
export async function startProgram<Ready>(
  name: ProgramName,
  args: string[],
): Promise<RunningProgram<Ready>> {
  const child = spawn(programPath(name), ['--exit-with-stdin', ...args], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const failed = ended.then(() => Promise.reject(new Error(`${name} did not start.`)));
  const [line] = (await Promise.race([once(createInterface(child.stdout), 'line'), failed])) as [
    string,
  ];
  const stop = (): Promise<unknown> => {
    child.stdin.destroy();
    return ended;
  };
  return { ready: JSON.parse(line) as Ready, ended, stop };
}

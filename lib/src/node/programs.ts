// The bundled programs: where they are, how one runs in the background, and a state to try it on.
import { spawn } from 'node:child_process';
import { accessSync, constants, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { McTinyError } from '../shared/errors.js';
import { binaryPath } from './files.js';

export type ProgramName = `mctiny-${'master' | 'rotate' | 'server' | 'client' | 'relay'}`;

const MAX_COMPLAINT_LENGTH = 1000;

/** The path of one of the bundled programs. */
export function programPath(name: ProgramName): string {
  let path: string | undefined;
  try {
    path = binaryPath(process.platform === 'win32' ? `${name}.exe` : name);
    accessSync(path, constants.X_OK);
    return path;
  } catch (cause) {
    const message = path
      ? `Cannot run ${path}: the installer dropped its permission, or its file system is noexec. Try chmod +x.`
      : (cause as Error).message;
    throw new McTinyError('PROGRAM_MISSING', message, { cause });
  }
}

export interface ProgramOptions {
  /** Hears each JSON line after the first. */
  onLine?: (line: unknown) => void;
  /** Keeps its standard error out of this process's, for `ended` and for a failure to start. */
  quiet?: boolean;
}

export interface RunningProgram<Ready> {
  /** The JSON line that the program printed once it was listening. */
  ready: Ready;
  pid: number;
  /** Resolves when the program has ended, for any reason, to a sentence that says how. */
  ended: Promise<string>;
  stop(): Promise<string>;
  /** Ends it without warning, as a crash would. */
  kill(): Promise<string>;
}

/** Resolves once it listens. The program ends with this process, however that ends, because its standard input closes. */
export async function startProgram<Ready>(
  name: ProgramName,
  args: string[],
  { onLine, quiet }: ProgramOptions = {},
): Promise<RunningProgram<Ready>> {
  const child = spawn(programPath(name), ['--exit-with-stdin', ...args], { windowsHide: true });
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (quiet) complaint = (complaint + text).slice(-MAX_COMPLAINT_LENGTH);
    else process.stderr.write(text);
  });
  const ended = new Promise<string>((resolve) => {
    child.on('close', (status, signal) => {
      const how = signal ?? `exit status ${status ?? '?'}`;
      resolve(`${name} stopped (${how}). ${complaint}`.trim());
    });
  });
  const stop = (): Promise<string> => {
    child.stdin.destroy();
    return ended;
  };
  const kill = (): Promise<string> => {
    child.kill('SIGKILL');
    return ended;
  };

  return new Promise((resolve, reject) => {
    child.on('error', reject);
    void ended.then((how) => {
      reject(new Error(how));
    });
    let listening = false;
    createInterface(child.stdout).on('line', (text) => {
      // A kill can cut the last line short.
      if (!text.endsWith('}')) return;
      const line: unknown = JSON.parse(text);
      if (listening) onLine?.(line);
      else resolve({ ready: line as Ready, pid: child.pid ?? 0, ended, stop, kill });
      listening = true;
    });
  });
}

const folders = new Set<string>();

function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  folders.delete(folder);
  if (folders.size === 0) process.off('exit', removeFolders);
}

function removeFolders(): void {
  folders.forEach(removeFolder);
}

/** A place for a state directory, which goes when the process ends at the latest. */
export function throwawayState(): { stateDir: string; remove: () => void } {
  const folder = mkdtempSync(join(tmpdir(), 'mctiny-'));
  if (folders.size === 0) process.on('exit', removeFolders);
  folders.add(folder);
  return { stateDir: join(folder, 'state'), remove: removeFolder.bind(undefined, folder) };
}

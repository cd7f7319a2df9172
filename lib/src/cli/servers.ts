import type { Command } from './command.js';
import { runProgram } from './programs.js';

const DEFAULT_LISTENER = ['127.0.0.1', '4433'];
const NO_LISTENER = ['--help', '-h', '--version', '--check'];
const TAKE_A_VALUE = ['--workers', '--metrics', '--status-interval'];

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

#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { McTinyError, messageOf } from '../shared/errors.js';
import { printable } from '../shared/printable.js';
import { BAD_USAGE, type Command, FAILURE, PACKAGE_ROOT, UsageError } from './command.js';
import { connectCommand } from './connect.js';
import { demo, tour } from './demo.js';
import { doctor } from './doctor.js';
import { expose } from './expose.js';
import { forward } from './forward.js';
import { get } from './get.js';
import { clientKey, exportCommand, fingerprint, keygen, publicKey, rotate } from './keys.js';
import { offer } from './offer.js';
import { publishCommand } from './publish.js';
import { relay, serveCommand } from './servers.js';

const COMMANDS = new Map<string, Command>(
  Object.entries({
    keygen,
    'public-key': publicKey,
    export: exportCommand,
    rotate,
    'client-key': clientKey,
    publish: publishCommand,
    serve: serveCommand,
    connect: connectCommand,
    get,
    doctor,
    fingerprint,
    expose,
    offer,
    forward,
    relay,
    demo,
    tour,
  }),
);

const isHelp = (arg: string): boolean => arg === '--help' || arg === '-h';

function overview(): string {
  const lines = [...COMMANDS].map(
    ([name, { synopsis, summary }]) => `  ${`${name} ${synopsis}`.padEnd(29)}${summary}`,
  );
  return ['usage: mctiny COMMAND [--help]', '', ...lines].join('\n');
}

function version(): string {
  const manifest = readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}

async function main([name = '', ...args]: string[]): Promise<number> {
  const command = COMMANDS.get(name);
  if (!command) {
    if (isHelp(name) || name === 'help') console.log(overview());
    else if (name === '--version') console.log(version());
    else {
      console.error(
        `${name ? `mctiny: unknown command ${JSON.stringify(name)}\n` : ''}${overview()}`,
      );
      return BAD_USAGE;
    }
    return 0;
  }
  const usage = `usage: mctiny ${name} ${command.synopsis}`.trimEnd();
  if (command.options && args.some(isHelp)) {
    console.log(
      [usage, `${command.summary}.`, ...command.options.map((line) => `  ${line}`)].join('\n'),
    );
    return 0;
  }
  try {
    return await command.run(args);
  } catch (error) {
    const message = messageOf(error).replace(/[^\n]+/g, printable);
    // A progress bar may be on the line.
    console.error(`${process.stderr.isTTY ? '\r\x1b[K' : ''}mctiny ${name}: ${message}`);
    if (error instanceof UsageError) console.error(usage);
    const misused =
      error instanceof UsageError ||
      (error instanceof McTinyError && error.code === 'INVALID_ARGUMENT');
    return misused ? BAD_USAGE : FAILURE;
  }
}

void main(process.argv.slice(2)).then((status) => (process.exitCode = status));

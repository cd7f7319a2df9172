// npm run demo [-- OPTION...]: builds what is out of date, then becomes `mctiny demo`.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from './build.mjs';
import { ROOT } from './lib/shell.mjs';

await build();
// In this process, so that a signal meant for the demo reaches it.
process.argv.splice(2, 0, 'demo');
await import(pathToFileURL(join(ROOT, 'dist', 'node', 'cli', 'main.js')).href);

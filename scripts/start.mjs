// npm start: builds what it needs, then runs real exchanges and a download against the C server.
import { join } from 'node:path';
import { build } from './build.mjs';
import { ROOT, run } from './lib/shell.mjs';

await build(['native', 'node']);
run(process.execPath, [join(ROOT, 'dist', 'node', 'cli', 'main.js'), 'tour'], { show: true });

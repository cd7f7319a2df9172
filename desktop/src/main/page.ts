// Serves the window's three files, and shuts every other way in or out of it.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { app, protocol, session } from 'electron';

const SCHEME = 'mctiny';
const ORIGIN = `${SCHEME}://app`;
export const PAGE_URL = `${ORIGIN}/index.html`;

const TYPES = new Map([
  ['index.html', 'text/html'],
  ['renderer.js', 'text/javascript'],
  ['renderer.css', 'text/css'],
]);

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** Must run before the app is ready. */
export function confinePages(): void {
  protocol.registerSchemesAsPrivileged([
    { scheme: SCHEME, privileges: { standard: true, secure: true } },
  ]);
  app.on('web-contents-created', (_event, contents) => {
    contents.setWindowOpenHandler(() => ({ action: 'deny' }));
    contents.on('will-navigate', (event) => {
      event.preventDefault();
    });
  });
}

export function servePage(): void {
  protocol.handle(SCHEME, async ({ url }) => {
    const name = url.replace(`${ORIGIN}/`, '');
    const type = TYPES.get(name);
    if (!type) return new Response(null, { status: 404 });
    return new Response(await readFile(join(__dirname, name), 'utf8'), {
      headers: { 'content-type': `${type}; charset=utf-8`, 'content-security-policy': POLICY },
    });
  });
  const { defaultSession } = session;
  defaultSession.setPermissionCheckHandler(() => false);
  defaultSession.setPermissionRequestHandler((_contents, permission, grant) => {
    grant(permission === 'fullscreen');
  });
  // Or Chromium would download dictionaries.
  defaultSession.setSpellCheckerEnabled(false);
  defaultSession.setSpellCheckerLanguages([]);
}

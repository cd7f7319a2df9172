// The one window, which remembers its place and appearance.
import { join } from 'node:path';
import { BrowserWindow, nativeTheme, type Rectangle, screen } from 'electron';
import * as z from 'zod';
import { errorMessage } from '../../../web/src/format.js';
import { VersionedFile } from './files.js';

const DEFAULT_SIZE = { width: 1440, height: 920 };

const schema = z.object({
  version: z.literal(1),
  bounds: z.object({ x: z.int32(), y: z.int32(), width: z.int32(), height: z.int32() }).optional(),
  maximized: z.boolean(),
  theme: z.enum(['system', 'light', 'dark']),
});

/** The saved place, moved and shrunk onto a screen that is still attached. */
function placement(saved: Rectangle | undefined): Rectangle {
  const { workArea } = saved ? screen.getDisplayMatching(saved) : screen.getPrimaryDisplay();
  const width = Math.min((saved ?? DEFAULT_SIZE).width, workArea.width);
  const height = Math.min((saved ?? DEFAULT_SIZE).height, workArea.height);
  const within = (wanted: number | undefined, start: number, slack: number): number =>
    Math.min(Math.max(wanted ?? start + Math.floor(slack / 2), start), start + slack);
  return {
    x: within(saved?.x, workArea.x, workArea.width - width),
    y: within(saved?.y, workArea.y, workArea.height - height),
    width,
    height,
  };
}

export function createWindow(folder: string): BrowserWindow {
  const empty: z.infer<typeof schema> = { version: 1, maximized: false, theme: 'system' };
  const file = new VersionedFile(join(folder, 'window.json'), schema, empty, console.warn);
  const saved = file.read();
  nativeTheme.themeSource = saved.theme;

  const window = new BrowserWindow({
    ...placement(saved.bounds),
    minWidth: 760,
    minHeight: 560,
    show: false,
    backgroundColor: nativeTheme.shouldUseDarkColors ? '#000' : '#fff',
    icon: join(__dirname, 'icon.png'),
    webPreferences: {
      preload: join(__dirname, 'preload.cjs'),
      sandbox: true,
      contextIsolation: true,
      nodeIntegration: false,
      spellcheck: false,
    },
  });
  // Not 'ready-to-show', which a hidden window may never get on Wayland.
  window.webContents.once('did-finish-load', () => {
    if (saved.maximized) window.maximize();
    window.show();
  });
  window.on('close', () => {
    try {
      file.update(() => ({
        version: 1,
        bounds: window.getNormalBounds(),
        maximized: window.isMaximized(),
        theme: nativeTheme.themeSource,
      }));
    } catch (error) {
      console.warn(errorMessage(error));
    }
  });
  return window;
}

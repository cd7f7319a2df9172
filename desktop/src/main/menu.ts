import { app, Menu, type MenuItemConstructorOptions, nativeTheme, shell } from 'electron';
import type { Command, Emit } from '../shared/api.js';

type Item = MenuItemConstructorOptions;

const SEPARATOR: Item = { type: 'separator' };

function themeItem(label: string, theme: typeof nativeTheme.themeSource): Item {
  return {
    id: `theme-${theme}`,
    label,
    type: 'radio',
    checked: nativeTheme.themeSource === theme,
    click: () => (nativeTheme.themeSource = theme),
  };
}

/** A command presses the window's button for it, so the two cannot behave differently. */
export function installMenu(emit: Emit): void {
  const command = (id: Command, label: string, accelerator?: string): Item => ({
    id,
    label,
    accelerator,
    click: () => {
      emit('command', id);
    },
  });
  const mac = process.platform === 'darwin';
  const only = (condition: boolean, ...items: Item[]): Item[] => (condition ? items : []);

  const template: Item[] = [
    ...only(mac, { role: 'appMenu' }),
    {
      label: '&File',
      submenu: [
        command('add-server', 'Add Server…', 'CmdOrCtrl+N'),
        SEPARATOR,
        command('open-trace', 'Open Trace…', 'CmdOrCtrl+O'),
        command('export-json', 'Export Trace as JSON…', 'CmdOrCtrl+S'),
        command('export-csv', 'Export Trace as CSV…', 'CmdOrCtrl+Shift+S'),
        command('clear-history', 'Clear History…'),
        SEPARATOR,
        { label: 'Open Data Folder', click: () => void shell.openPath(app.getPath('userData')) },
        SEPARATOR,
        { role: mac ? 'close' : 'quit' },
      ],
    },
    { role: 'editMenu' },
    {
      label: 'E&xchange',
      submenu: [
        command('start', 'Start', 'CmdOrCtrl+Enter'),
        command('cancel', 'Cancel', 'CmdOrCtrl+.'),
        command('compare', 'Compare Native and WASM', 'CmdOrCtrl+Shift+Enter'),
      ],
    },
    {
      label: '&Server',
      submenu: [
        command('restart', 'Restart', 'CmdOrCtrl+1'),
        command('rotate', 'Rotate Keys', 'CmdOrCtrl+2'),
        command('crowd', 'Start or Stop a Crowd', 'CmdOrCtrl+3'),
        command('steal', 'Steal the Server’s Keys', 'CmdOrCtrl+4'),
      ],
    },
    {
      label: '&View',
      submenu: [
        command('present', 'Present the Tour', 'F5'),
        SEPARATOR,
        themeItem('System Appearance', 'system'),
        themeItem('Light', 'light'),
        themeItem('Dark', 'dark'),
        SEPARATOR,
        { role: 'zoomIn' },
        { role: 'zoomOut' },
        { role: 'resetZoom' },
        SEPARATOR,
        { role: 'togglefullscreen' },
        ...only(!app.isPackaged, { role: 'toggleDevTools' }),
      ],
    },
    mac ? { role: 'windowMenu' } : { label: '&Help', submenu: [{ role: 'about' }] },
  ];
  Menu.setApplicationMenu(Menu.buildFromTemplate(template));
  app.setAboutPanelOptions({
    applicationName: app.name,
    applicationVersion: `${app.getVersion()} (Electron ${process.versions.electron})`,
  });
}

// The server as it reports itself, and a button that kills it.
import type { ServerReading } from '../../../lib/src/demo/terms.js';
import { byId, setText } from '../dom.js';
import { errorMessage, formatBytes, formatCount } from '../format.js';
import { control, hasControls } from './target.js';

const POLL_MS = 1000;

function describe({ pid, residentBytes, answered }: ServerReading): string {
  if (pid === undefined) return 'The server is dead. The demo is starting it again…';
  return `Server ${pid}: ${formatBytes(residentBytes)} in use, ${formatCount(answered)} answers`;
}

export async function setUpServerPanel(): Promise<void> {
  const reading = byId('server-reading', HTMLElement);
  if (!(await hasControls().catch(() => true))) {
    setText(reading, 'Only “mctiny demo” can show or kill the server.');
    return;
  }
  const ask = async (path: 'read' | 'kill'): Promise<void> => {
    setText(reading, await control<ServerReading>(path).then(describe, errorMessage));
  };
  const kill = byId('kill', HTMLButtonElement);
  kill.hidden = false;
  kill.onclick = () => void ask('kill');
  for (;;) {
    if (!document.hidden) await ask('read');
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

// Who is not answering, and what to do about it.
import { RING_SLOTS } from '../shared/api.js';
import type { BundledServer } from './bundled-server.js';

const LOCAL_NETWORK =
  ' For a server on your own network, allow McTiny under Privacy & Security → Local Network.';

export function remoteSilence(name: string, answeredAny: boolean): string {
  if (answeredAny) return `“${name}” has stopped answering. Check that it is still running.`;
  const hint = process.platform === 'darwin' ? LOCAL_NETWORK : '';
  return `“${name}” is not answering. It is stopped or out of reach, or has another key than the saved one. Check both under Edit….${hint}`;
}

/** `rotations` and `staleCookies` count from the start of the exchange. */
export function bundledSilence(
  { state }: BundledServer,
  rotations: number,
  staleCookies: number,
  excuse: string | undefined,
): string {
  if (state.state === 'failed') return 'The bundled server has stopped. Cancel, and press Restart.';
  if (state.state === 'starting') return 'The bundled server is still restarting.';
  if (rotations >= RING_SLOTS && staleCookies > 0) {
    return 'The server is dropping this exchange’s packets: the key that sealed their cookies has left the ring. Cancel, and start again.';
  }
  return excuse ?? 'The bundled server is running, but no reply has come yet.';
}

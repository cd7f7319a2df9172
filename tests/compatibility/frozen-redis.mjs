// A Redis whose clock stands still, so that recorded values never expire. It knows only the
// commands that operators have been told to allow. tests/deploy has the real one.
import { redisCookieKeys } from '../../dist/node/server/index.js';

/** `commands` are the SETs that it has had. Gives the `cookieKeys` option, and every SET so far. */
export function frozenRedis(nowMs, commands = []) {
  const written = [...commands];
  const valueOf = (name) => written.find(([, each]) => each === name)?.[2] ?? null;
  const replies = {
    TIME: () => [Math.floor(nowMs / 1000), (nowMs % 1000) * 1000].map(String),
    MGET: (...names) => names.map(valueOf),
    SET: (...args) => (written.push(['SET', ...args]), 'OK'),
  };
  const call = async (command, ...args) => replies[command](...args);
  return { cookieKeys: redisCookieKeys({ call }), written };
}

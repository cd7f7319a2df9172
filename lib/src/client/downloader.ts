// Gives lib/src/files a client's sessions: its own, and one more for each of several addresses.
import { Download, pathArgument } from '../files/download.js';
import { Replicas, type Source } from '../files/replicas.js';
import { readOptions } from '../shared/options.js';
import { networkOf, type Platform } from './platform.js';
import { ReconnectingClient } from './reconnecting-client.js';
import type { SessionSource } from './session-source.js';
import { type ClientSettings, DOWNLOAD_OPTIONS } from './settings.js';
import { sessionLostError } from './timeouts.js';

export class Downloader {
  readonly #replicas: Replicas;
  readonly #further: ReconnectingClient[] = [];

  constructor(
    private readonly platform: Platform,
    private readonly source: SessionSource,
    sessions: ReconnectingClient,
  ) {
    const { addresses, timeoutMs } = source.settings;
    const others = (addresses.length > 1 ? addresses : []).map((address) => {
      const single = source.at(address);
      const own = new ReconnectingClient(single, timeoutMs);
      this.#further.push(own);
      return this.#sourceOn(own, single.settings, address);
    });
    this.#replicas = new Replicas([this.#sourceOn(sessions, source.settings), ...others]);
  }

  async download(given: unknown, init: unknown): Promise<Response> {
    const [path, request] = [pathArgument(given), readOptions(DOWNLOAD_OPTIONS, init)];
    const core = await this.platform.loadCore(this.source.settings.engine);
    return new Download(this.platform, core, this.#replicas, path, request).respond();
  }

  close(): void {
    this.#replicas.close();
    for (const sessions of this.#further) sessions.close();
  }

  #sourceOn(sessions: ReconnectingClient, settings: ClientSettings, address?: URL): Source {
    return {
      address,
      lend: (work, signal) =>
        sessions.use(
          async ({ session, retired: { signal: retired } }, ended, _, progress) => {
            await work({ session, retired, ended, progress });
            ended.throwIfAborted();
            // The same call moves to the next session, so new sessions alone never put off its timeout.
            if (retired.aborted) throw sessionLostError(settings.serverName);
          },
          { signal, isRequest: true },
        ),
      routes: (core) => networkOf(this.platform, core, settings, true).routes,
    };
  }
}

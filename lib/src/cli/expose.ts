import { connect } from 'node:net';
import { loadCore } from '../node/engines.js';
import { serve } from '../server/index.js';
import { messageOf } from '../shared/errors.js';
import { type Command, parse, UsageError } from './command.js';
import { Splicer } from './splice.js';
import { stopRequested } from './stopping.js';
import { announce, errorLog, formatHostPort, hostPortOption } from './tunnel.js';

const DEFAULT_LISTENER = '127.0.0.1:4433';
const OPTIONS = {
  listen: { type: 'string', default: DEFAULT_LISTENER },
  clients: { type: 'string' },
  anyone: { type: 'boolean' },
  json: { type: 'boolean' },
} as const;

export const expose: Command = {
  synopsis: 'DIR [HOST:]PORT',
  summary: 'Forward streams to one TCP server',
  options: [
    '--clients FILE        who may connect; changes take effect within seconds',
    "--anyone              or admit everyone who has the server's public key",
    `--listen [HOST:]PORT  for UDP and TCP (default ${DEFAULT_LISTENER}; 0 picks a free port)`,
    '--json                print one JSON object when it listens',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2);
    const [stateDir = '', targetText = ''] = positionals;
    const target = hostPortOption('The target', targetText, 1);
    if ((values.clients === undefined) === !values.anyone) {
      throw new UsageError('Say who may connect: either --clients FILE or --anyone.');
    }
    const log = errorLog('expose');
    const splicer = new Splicer(await loadCore(), log);
    const stopping = stopRequested();
    const server = await serve({
      stateDir,
      ...hostPortOption('--listen', values.listen, 0),
      ...(values.clients === undefined ? {} : { clients: values.clients }),
      onError: log,
      onStream(stream) {
        const tcp = connect({ ...target, allowHalfOpen: true });
        tcp.on('error', (error) => {
          log(`${formatHostPort(target)}: ${messageOf(error)}`);
        });
        splicer.splice(tcp, stream);
      },
    });
    announce(server, values.json, `for ${formatHostPort(target)}`);
    await stopping;
    await server.close();
    splicer.resetAll();
    return 0;
  },
};

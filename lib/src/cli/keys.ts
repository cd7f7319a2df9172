import { loadServerKey } from '../index.js';
import { addIdentity, createIdentity } from '../server/index.js';
import { type Command, parse } from './command.js';

export const keygen: Command = {
  synopsis: 'DIR',
  summary: 'Create a state directory with a new server identity',
  options: ['--add   add an identity to an existing directory', '--json  print one JSON object'],
  async run(args) {
    const { values, positionals } = parse(
      args,
      { add: { type: 'boolean' }, json: { type: 'boolean' } },
      1,
    );
    const identity = await (values.add ? addIdentity : createIdentity)(positionals[0] ?? '');
    if (values.json) console.log(JSON.stringify(identity));
    else
      console.log(`Public key:  ${identity.publicKeyPath}\nFingerprint: ${identity.fingerprint}`);
    return 0;
  },
};

export const fingerprint: Command = {
  synopsis: 'KEY',
  summary: "Print a public key's fingerprint",
  options: ['--armor  print the key as armoured text instead'],
  async run(args) {
    const { values, positionals } = parse(args, { armor: { type: 'boolean' } }, 1);
    const key = await loadServerKey(positionals[0] ?? '');
    process.stdout.write(values.armor ? key.toText() : `${key.fingerprint}\n`);
    return 0;
  },
};

import { publish } from '../server/index.js';
import { printable } from '../shared/printable.js';
import { type Command, counted, numberOption, parse } from './command.js';

const MAX_GRACE_SECONDS = 10 * 365 * 86_400;

const OPTIONS = { grace: { type: 'string' }, json: { type: 'boolean' } } as const;

export const publishCommand: Command = {
  synopsis: 'SOURCE STORE',
  summary: "Copy a folder's files into a store, for a server to serve",
  options: [
    '--grace SECONDS  how long old versions stay, for downloads under way (default: a day)',
    '--json           print one JSON object with what was done',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2);
    const [source = '', store = ''] = positionals;
    const graceMs =
      values.grace === undefined
        ? undefined
        : 1000 * numberOption('--grace', values.grace, 0, MAX_GRACE_SECONDS);
    const result = await publish(source, store, { graceMs });
    if (values.json) {
      const escaped = (unit: string): string =>
        `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
      // JSON leaves some control characters as they are.
      console.log(JSON.stringify(result).replace(/[^ -~]/g, escaped));
      return 0;
    }
    const { files, bytes, changed, removedRecords, removedObjects, leftOut } = result;
    for (const { path, reason } of leftOut)
      console.error(`Left out a ${reason}: ${printable(path)}`);
    console.log(
      `Published ${counted(files, 'file')} (${counted(bytes, 'byte')}), ${changed.toLocaleString('en')} new or changed.`,
    );
    if (removedRecords + removedObjects > 0) {
      console.log(
        `Removed ${counted(removedRecords, 'record')} and ${counted(removedObjects, 'old object')}.`,
      );
    }
    return 0;
  },
};

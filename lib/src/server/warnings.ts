import { messageOf } from '../shared/errors.js';

export function emitWarning(error: unknown): void {
  process.emitWarning(messageOf(error), 'McTinyWarning');
}

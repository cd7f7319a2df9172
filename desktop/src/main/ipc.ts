// The door from the window. Nothing passes unless it comes from our page and has the right shape.
import { isAbsolute } from 'node:path';
import type { BrowserWindow } from 'electron';
import * as z from 'zod';
import { type Answer, BUNDLED, MAX_DELAY_MS, MAX_LOSS, type Requests } from '../shared/api.js';
import { ORDERS } from '../../../lib/src/demo/terms.js';
import { errorMessage } from '../../../web/src/format.js';
import { firstProblem } from './files.js';
import { PAGE_URL } from './page.js';
import { clientKey, engine, fingerprint, id, mode } from './schemas.js';

export type Handlers = {
  [Name in keyof Requests]: (
    ...args: Parameters<Requests[Name]>
  ) => ReturnType<Requests[Name]> | Promise<ReturnType<Requests[Name]>>;
};

const none = z.tuple([]);
const text = z.string().max(4096);
const server = z.union([z.literal(BUNDLED), id]);
const delayMs = z.number().min(0).max(MAX_DELAY_MS);
const loss = z.number().min(0).max(MAX_LOSS);

const ARGUMENTS: { [Name in keyof Requests]: z.ZodType<Parameters<Requests[Name]>> } = {
  snapshot: none,
  steps: z.tuple([z.strictObject({ mode, clientKey })]),
  run: z.tuple([z.strictObject({ server, engine, mode, delayMs, loss, clientKey })]),
  compare: z.tuple([z.strictObject({ server, mode })]),
  cancel: none,
  restartServer: none,
  replaceIdentity: none,
  rotateKeys: none,
  reseedKeys: none,
  stealKeys: none,
  startCrowd: none,
  stopCrowd: none,
  sendFile: z.tuple([
    z.strictObject({ source: z.enum(['sample', 'file']), slow: z.boolean(), clientKey }),
  ]),
  cutConnection: none,
  stopFile: none,
  chooseKeyFile: none,
  readKeyFile: z.tuple([text.refine(isAbsolute)]),
  fetchKey: z.tuple([text]),
  saveProfile: z.tuple([
    z.strictObject({
      id: id.optional(),
      name: z.string().max(200),
      address: text,
      fingerprint,
      expectedFingerprint: text.optional(),
    }),
  ]),
  removeProfile: z.tuple([id]),
  readTrace: z.tuple([id]),
  exportTrace: z.tuple([id, z.enum(['json', 'csv'])]),
  openTrace: none,
  clearHistory: none,
  orderRig: z.tuple([z.enum(ORDERS)]),
  rigKeyCheck: z.tuple([z.hex().max(4096)]),
  converse: none,
  downloadPicture: none,
  endVisit: none,
};

async function answer(handlers: Handlers, name: keyof Requests, args: unknown): Promise<Answer> {
  const { data, error } = ARGUMENTS[name].safeParse(args);
  if (error) return { failure: `Refused ${name}: ${firstProblem(error)}` };
  try {
    return { value: await (handlers[name] as (...checked: unknown[]) => unknown)(...data) };
  } catch (cause) {
    return { failure: errorMessage(cause) };
  }
}

export function answerRequests({ webContents }: BrowserWindow, handlers: Handlers): void {
  for (const name of Object.keys(ARGUMENTS) as (keyof Requests)[]) {
    webContents.ipc.on(`request:${name}`, ({ senderFrame }, call: unknown, args: unknown) => {
      const callId = id.safeParse(call).data;
      if (senderFrame?.url !== PAGE_URL || !callId) return;
      void answer(handlers, name, args).then((result) => {
        if (!webContents.isDestroyed()) webContents.send(`answer:${callId}`, result);
      });
    });
  }
}

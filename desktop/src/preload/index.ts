// The window's only way out: one function for each request, and no access to IPC itself.
import { contextBridge, ipcRenderer, webUtils } from 'electron';
import type { Answer, Call, Desktop, Events, Requests } from '../shared/api.js';

// Not `invoke`: its reply can overtake the events that were sent before it.
function request<Name extends keyof Requests>(name: Name): Call<Name> {
  return async (...args) => {
    const answer = await new Promise<Answer>((resolve) => {
      const callId = crypto.randomUUID();
      ipcRenderer.once(`answer:${callId}`, (_event, value: Answer) => {
        resolve(value);
      });
      ipcRenderer.send(`request:${name}`, callId, args);
    });
    if ('failure' in answer) throw new Error(answer.failure);
    return answer.value as ReturnType<Requests[Name]>;
  };
}

/** Before Electron 32, a File had the path itself. */
function pathOf(file: File & { path?: string }): string {
  return file.path ?? webUtils.getPathForFile(file);
}

const desktop: Desktop = {
  snapshot: request('snapshot'),
  steps: request('steps'),
  run: request('run'),
  compare: request('compare'),
  cancel: request('cancel'),
  restartServer: request('restartServer'),
  replaceIdentity: request('replaceIdentity'),
  rotateKeys: request('rotateKeys'),
  reseedKeys: request('reseedKeys'),
  stealKeys: request('stealKeys'),
  startCrowd: request('startCrowd'),
  stopCrowd: request('stopCrowd'),
  sendFile: request('sendFile'),
  cutConnection: request('cutConnection'),
  stopFile: request('stopFile'),
  chooseKeyFile: request('chooseKeyFile'),
  fetchKey: request('fetchKey'),
  saveProfile: request('saveProfile'),
  removeProfile: request('removeProfile'),
  readTrace: request('readTrace'),
  exportTrace: request('exportTrace'),
  openTrace: request('openTrace'),
  clearHistory: request('clearHistory'),
  orderRig: request('orderRig'),
  rigKeyCheck: request('rigKeyCheck'),
  converse: request('converse'),
  downloadPicture: request('downloadPicture'),
  endVisit: request('endVisit'),

  // By path, so that a secret key dropped by mistake is never read into this process.
  async readDroppedKey(file) {
    const path = file instanceof File ? pathOf(file) : '';
    if (path === '') throw new Error('That is not a file on this computer. Save it first.');
    return request('readKeyFile')(path);
  },

  on(name, listener) {
    ipcRenderer.on(`event:${name}`, (_event, payload: Events[typeof name]) => {
      listener(payload);
    });
  },
};

contextBridge.exposeInMainWorld('desktop', desktop);

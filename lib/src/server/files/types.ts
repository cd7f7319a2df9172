export interface PublishOptions {
  /** How long an object stays once no path names it, so that downloads can finish. Default: a day. */
  graceMs?: number;
  /** Stops the work, and leaves a store that can be served. */
  signal?: AbortSignal;
}

export interface LeftOut {
  /** As a client would have named it. It may hold control characters. */
  path: string;
  reason: 'dot file' | 'link' | 'special file';
}

export interface Published {
  /** How many files the store now serves. */
  files: number;
  /** Their total size. */
  bytes: number;
  /** How many of them were new, changed or in need of repair. */
  changed: number;
  removedRecords: number;
  removedObjects: number;
  leftOut: LeftOut[];
}

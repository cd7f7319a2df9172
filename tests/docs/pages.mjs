// The manual's pages, and the code in them.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../support/programs.mjs';

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
export const PAGES = [...pagesIn('.'), ...pagesIn('docs')];

/** The relative ones, each with its target's path from the root. */
export const linksIn = (page) =>
  [...read(page).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

export const blocksIn = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`(?:${language})\n([^]*?)^\`\`\``, 'gm'))].map(
    ([, code]) => code,
  );

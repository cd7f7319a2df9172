import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** The folders of lib/src. Each imports only from those before it, and that includes types. */
const PORTABLE = ['shared', 'engine', 'transport', 'stream', 'fetch', 'files', 'client'];
const LAYERS = [...PORTABLE, 'node', 'browser', 'server', 'tunnel', 'demo', 'cli', 'testing'];
/** These sit above the package's main entry, and use it. */
const APPLICATIONS = ['demo', 'cli', 'testing'];

const CLOCK_GLOBALS = [
  'performance',
  'queueMicrotask',
  'setImmediate',
  'setInterval',
  'setTimeout',
];

const forbid = (...regexes) => ({
  'no-restricted-imports': ['error', { patterns: regexes.map((regex) => ({ regex })) }],
});

function layerRules(layer, index) {
  const isPortable = PORTABLE.includes(layer) || layer === 'browser';
  const folders = [...LAYERS.slice(index + 1), isPortable ? 'node' : 'browser', 'web', 'desktop'];
  return {
    files: [`lib/src/${layer}/**/*.ts`],
    rules: forbid(
      `^(\\.\\./)+(${folders.join('|')})/`,
      ...(isPortable ? ['^node:'] : []),
      ...(APPLICATIONS.includes(layer) ? [] : ['^(\\.\\./)+index\\.js$']),
    ),
  };
}

export default defineConfig(
  globalIgnores(['tests/compatibility/releases', 'build', '**/dist', 'prebuilds', 'desktop/out']),
  globalIgnores(['**/.next']),
  js.configs.recommended,
  { files: ['**/*.jsx'], languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } } },
  {
    files: ['**/*.{mjs,cjs,js,jsx}'],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  LAYERS.map(layerRules),
  {
    // An application's tests may fake these. shared/clock.ts has the real ones.
    files: ['lib/src/**/*.ts'],
    ignores: ['lib/src/cli/*', 'lib/src/server/wasm-{worker,sockets}.ts'],
    rules: { 'no-restricted-globals': ['error', ...CLOCK_GLOBALS] },
  },
  {
    files: ['web/**/*.ts'],
    rules: forbid('/desktop/', '/lib/src/(?!visualiser|demo/terms)', '^node:'),
  },
  { files: ['desktop/**/*.ts'], rules: forbid('/lib/src/(?!demo/terms)', '/dist/') },
  {
    files: ['tests/**/*.mjs'],
    ignores: ['tests/support/internals.mjs'],
    rules: forbid('/dist/node/'),
  },
);

// Packs libsodium.js's WebAssembly into the core's, so that a page downloads and compiles it once.
// Its functions stay as they are; those that the core never calls are left out.
// lib/src/engine/wasm.ts unpacks it.

const SECTION = 'libsodium';
const ALWAYS_USED = ['_sodium_init', '_malloc'];

/**
 * The module's exports and imports have minified names. Starting it once shows what they mean.
 * @returns {Promise<{ bytes: Uint8Array, names: Map<string, string>, randomImport?: string }>}
 */
async function observeSodium() {
  // @ts-expect-error It has no types.
  const { default: createSodium } = await import('libsodium');
  const { instantiate } = WebAssembly;
  let bytes = new Uint8Array();
  /** @type {WebAssembly.Exports} */
  let exports = {};
  /** @type {string | undefined} */
  let lastImport, randomImport;

  /** @type {(source: Uint8Array<ArrayBuffer>, imports: Record<string, Record<string, Function>>) => Promise<unknown>} */
  const observe = async (source, imports) => {
    for (const functions of Object.values(imports)) {
      for (const [name, call] of Object.entries(functions))
        functions[name] = (/** @type {unknown[]} */ ...args) => (
          (lastImport = name),
          call(...args)
        );
    }
    const result = await instantiate(source, imports);
    [bytes, exports] = [source, result.instance.exports];
    return result;
  };
  Object.assign(WebAssembly, { instantiate: observe });
  const sodium = await createSodium({
    getRandomValue: () => ((randomImport = lastImport), 0),
  }).finally(() => Object.assign(WebAssembly, { instantiate }));
  sodium._sodium_init();

  const names = new Map();
  for (const [minified, value] of Object.entries(exports)) {
    if (value instanceof WebAssembly.Memory) names.set('memory', minified);
    for (const name of Object.keys(sodium)) if (sodium[name] === value) names.set(name, minified);
  }
  return { bytes, names, randomImport };
}

/**
 * @param {Uint8Array<ArrayBuffer>} core
 * @returns {Promise<Uint8Array>} The same module, with libsodium's in a custom section.
 */
export async function withSodium(core) {
  const { default: binaryen } = await import('binaryen');
  const { bytes, names, randomImport } = await observeSodium();
  const used = WebAssembly.Module.imports(await WebAssembly.compile(core))
    .filter(({ module, name }) => module === 'sodium' && name.startsWith('_'))
    .map(({ name }) => name);

  const sodium = binaryen.readBinary(bytes);
  sodium.setFeatures(
    binaryen.Features.SIMD128 |
      binaryen.Features.BulkMemory |
      // @ts-expect-error Binaryen has it, but its declarations do not.
      binaryen.Features.BulkMemoryOpt |
      binaryen.Features.SignExt |
      binaryen.Features.NontrappingFPToInt |
      binaryen.Features.MutableGlobals,
  );
  const exported = Array.from({ length: sodium.getNumExports() }, (_, i) =>
    binaryen.getExportInfo(sodium.getExportByIndex(i)),
  );
  for (const { name } of exported) sodium.removeExport(name);
  for (const name of ['memory', ...ALWAYS_USED, ...used]) {
    const inner = exported.find((each) => each.name === names.get(name))?.value;
    if (inner === undefined) throw new Error(`libsodium.js has no ${name}`);
    if (name === 'memory') sodium.addMemoryExport(inner, name);
    else sodium.addFunctionExport(inner, name);
  }
  const random = Array.from({ length: sodium.getNumFunctions() }, (_, i) =>
    binaryen.getFunctionInfo(sodium.getFunctionByIndex(i)),
  ).find(({ base }) => base === randomImport);
  if (!random) throw new Error('libsodium.js asked for no randomness');
  sodium.removeFunction(random.name);
  sodium.addFunctionImport(random.name, 'env', 'random', random.params, random.results);
  sodium.runPasses(['remove-unused-module-elements']);

  return Buffer.concat([core, customSection(SECTION, sodium.emitBinary())]);
}

/**
 * @param {string} name
 * @param {Uint8Array} content
 */
function customSection(name, content) {
  const body = Buffer.concat([Buffer.of(name.length), Buffer.from(name), content]);
  // LEB128, which may be padded to a fixed width.
  const length = [0, 7, 14, 21].map((shift) => ((body.length >> shift) & 0x7f) | 0x80);
  return Buffer.concat([Buffer.of(0, ...length, 0), body]);
}

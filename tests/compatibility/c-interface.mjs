// Turns mctiny.h into a C program that builds only while its declarations and layouts still hold.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';

const INCLUDE = join(ROOT, 'native/include');
const LIBRARY = join(ROOT, 'build/native/native/libmctiny.a');

/** A count, which grows as outcomes are added. */
const UNFROZEN = ['MCTINY_OUTCOMES'];

/** Builds a C program against today's header and library, and resolves to what it prints. */
export async function buildAndRun(source) {
  const program = join(temporaryFolder(), 'program');
  writeFileSync(`${program}.c`, source);
  await output('cc', [
    '-Werror',
    '-I',
    INCLUDE,
    `${program}.c`,
    LIBRARY,
    '-pthread',
    '-o',
    program,
  ]);
  return output(program, []);
}

function layoutOf(struct, body) {
  const fields = body.split(';').slice(0, -1);
  return [
    `sizeof(${struct})`,
    ...fields.flatMap((field) => {
      const [, name] = field.match(/(\w+)(\[.*\])?$/);
      return [`offsetof(${struct}, ${name})`, `sizeof((${struct} *)0)->${name}`];
    }),
  ];
}

export async function freezeHeader() {
  const header = readFileSync(join(INCLUDE, 'mctiny.h'), 'utf8')
    .replace(/\/\*.*?\*\//gs, '')
    .replace(/^#.*|MCTINY_MUST_CHECK/gm, '')
    .replace(/\s+/g, ' ');
  const constants = new Set(header.match(/MCTINY_\w+/g).filter((name) => !UNFROZEN.includes(name)));
  const structs = [...header.matchAll(/(struct \w+) \{(.*?)\}/g)];
  const prototypes = [...header.matchAll(/\w[^;{}]*?(mctiny_\w+)\([^)]*\);/g)];
  const values = [...constants, ...structs.flatMap(([, name, body]) => layoutOf(name, body))];

  const assertions = await buildAndRun(`#include <mctiny.h>
    #include <stdio.h>
    int main(void) {
      ${values.map((value) => `printf("SAME(${value}, %zu);\\n", (size_t)(${value}));`).join('\n')}
    }`);
  return `/* Made by record.mjs. The layouts are those of a 64-bit machine. */
#include <mctiny.h>

#define SAME(value, frozen) _Static_assert((value) == (frozen), #value " has changed")

${assertions}
/* Each must still be declared, and must link. */
void (*const functions[])(void) = {
${prototypes.map(([, name]) => `    (void (*)(void))${name},`).join('\n')}
};

/* A changed declaration conflicts with these. */
${prototypes.map(([prototype]) => prototype).join('\n')}

int main(void)
{
    return mctiny_init() != MCTINY_OK;
}
`;
}

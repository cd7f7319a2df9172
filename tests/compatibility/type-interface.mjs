// The package's declarations as separate facts, so that an addition changes none of the old ones.
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/programs.mjs';

const ENTRIES = {
  mctiny: 'dist/node/index.d.ts',
  'mctiny/server': 'dist/node/server/index.d.ts',
  'mctiny/testing': 'dist/node/testing/index.d.ts',
  'mctiny/visualiser': 'dist/node/visualiser.d.ts',
};

/** Names of parameters are free to change; their order, types and optionality are not. */
function describeSignature(name, node) {
  return [
    ...node.parameters.flatMap((parameter, i) =>
      describeType(`${name}(${i}${parameter.questionToken ? '?' : ''})`, parameter.type),
    ),
    ...(node.type ? describeType(`${name}()`, node.type) : []),
  ];
}

function describeMember(owner, member) {
  const name = `${owner}.${member.name?.getText() ?? 'new'}${member.questionToken ? '?' : ''}`;
  if (ts.isFunctionLike(member)) return describeSignature(name, member);
  return describeType(name, member.type ?? member.initializer);
}

function describeType(name, node) {
  if (ts.isFunctionLike(node)) return describeSignature(name, node);
  if (ts.isUnionTypeNode(node)) return node.types.flatMap((type) => describeType(name, type));
  if (ts.isTypeLiteralNode(node)) return node.members.flatMap((m) => describeMember(name, m));
  return [`${name}: ${node.getText().replaceAll('Types.', '').replace(/\s+/g, ' ')}`];
}

function describeDeclaration(name, node) {
  if (ts.isFunctionLike(node)) return describeSignature(name, node);
  if (!node.members) return describeType(name, node.type);
  const parents = (node.heritageClauses ?? []).flatMap(({ types }) => types);
  return [
    ...parents.map((parent) => `${name} extends ${parent.getText()}`),
    ...node.members.flatMap((member) => describeMember(name, member)),
  ];
}

export function describeTypes() {
  const files = Object.values(ENTRIES).map((path) => join(ROOT, path));
  const program = ts.createProgram(files, { module: ts.ModuleKind.Node16, noLib: true, types: [] });
  const checker = program.getTypeChecker();
  const resolve = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  // An alias of a type with the same name stands for that type.
  const declarationsOf = (symbol) =>
    resolve(symbol).declarations.flatMap((node) =>
      ts.isTypeAliasDeclaration(node) && node.type.typeName?.right?.text === symbol.name
        ? declarationsOf(checker.getSymbolAtLocation(node.type.typeName))
        : [node],
    );

  return Object.keys(ENTRIES).flatMap((entry, i) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(files[i])))
      .flatMap((symbol) =>
        declarationsOf(symbol).flatMap((node) =>
          describeDeclaration(`${entry} ${symbol.name}`, node),
        ),
      ),
  );
}

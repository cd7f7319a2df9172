// The two ways to install from source. Each builds everything afresh, which takes minutes.
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { checkInstalledExample } from '../package/installed.mjs';
import { checkDemo, checkExchange, checkPrograms, install } from '../package/project.mjs';
import { checkFiles, environmentWith, USER_ENVIRONMENT } from '../package/project.mjs';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';

test('npm installs the last commit from its git URL', async () => {
  const project = await install(`git+${pathToFileURL(ROOT)}`, USER_ENVIRONMENT);
  await checkExchange(['node', 'import.mjs'], project, 'native');
  await checkFiles(['node', 'files.mjs'], project, 'native');
  await checkPrograms(project);
  await checkDemo(project);
});

test('CMake alone builds and installs the C parts, without Node', async () => {
  const [tree, prefix] = [join(temporaryFolder(), 'build'), temporaryFolder()];
  const tools = ['cmake', 'make', 'cc', 'as', 'ld', 'ar', 'ranlib', 'cargo', 'rustc', 'uname'];
  const options = { env: environmentWith(...tools), timeout: 3_600_000 };
  await output('cmake', ['-S', ROOT, '-B', tree], options);
  await output('cmake', ['--build', tree], options);
  await output('cmake', ['--install', tree, '--prefix', prefix], options);
  await checkInstalledExample(prefix);
});

import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fromCondaForge, installOnce, onPath, run } from './sources.js';

/** The last release that runs on Node 20. It is also the oldest VS Code that the manifest allows. */
const NPM_VERSION = '4.100.3';

/** conda's own wrapper takes whichever Node is on PATH, so its entry is run with the Node beside it. */
const inCondaPrefix = (prefix) => [join(prefix, 'bin/node'), join(prefix, 'share/code-server/out/node/entry.js')];

const sources = [
  { name: 'conda-forge', command: inCondaPrefix, install: (folder) => fromCondaForge(folder, 'code-server') },
  {
    name: 'npm',
    command: (folder) => [process.execPath, join(folder, 'node_modules/code-server/out/node/entry.js')],
    async install(folder) {
      const vscode = join(folder, 'node_modules/code-server/lib/vscode');
      const install = ['install', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
      mkdirSync(folder);
      writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies: { 'code-server': NPM_VERSION } }));
      // Its own install script compiles modules that Drover does not need. Only the password check needs one.
      for (const cwd of [folder, vscode, join(vscode, 'extensions')]) await run('npm', install, { cwd });
      const prefix = dirname(dirname(realpathSync(process.execPath)));
      const headers = existsSync(join(prefix, 'include/node')) && { npm_config_nodedir: prefix };
      const env = { ...process.env, npm_config_build_from_source: 'true', ...headers };
      await run('npm', ['rebuild', 'argon2'], { cwd: folder, env });
    },
  },
];

/** The command that runs code-server: from PATH, else installed into .cache from conda-forge, else from npm. */
export async function findCodeServer() {
  const found = onPath('code-server');
  if (!found) return installOnce('code-server', sources, 'Put one on PATH, then try again.');
  const direct = inCondaPrefix(dirname(dirname(realpathSync(found))));
  return direct.every(existsSync) ? direct : [found];
}

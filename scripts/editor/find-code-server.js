import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import spawn from 'cross-spawn';
import which from 'which';

const cache = join(import.meta.dirname, '..', '..', '.cache');

/** The last release that runs on Node 20. It is also the oldest VS Code that the manifest allows. */
const NPM_VERSION = '4.100.3';

/** conda's own wrapper takes whichever Node is on PATH, so its entry is run with the Node beside it. */
const inCondaPrefix = (prefix) => [join(prefix, 'bin/node'), join(prefix, 'share/code-server/out/node/entry.js')];

function run(program, args, cwd, env = process.env) {
  const { status, error, stderr } = spawn.sync(program, args, { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
  if (status !== 0) throw new Error(`\`${program} ${args.join(' ')}\` failed. ${error?.message ?? stderr}`);
}

const sources = [
  {
    name: 'conda-forge',
    command: inCondaPrefix,
    install(folder) {
      const conda = ['micromamba', 'mamba', 'conda'].find((name) => which.sync(name, { nothrow: true }));
      if (!conda) throw new Error('There is no micromamba, mamba or conda on PATH.');
      run(conda, ['create', '--yes', '--prefix', folder, '--override-channels', '-c', 'conda-forge', 'code-server']);
    },
  },
  {
    name: 'npm',
    command: (folder) => [process.execPath, join(folder, 'node_modules/code-server/out/node/entry.js')],
    install(folder) {
      const vscode = join(folder, 'node_modules/code-server/lib/vscode');
      const install = ['install', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
      mkdirSync(folder);
      writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies: { 'code-server': NPM_VERSION } }));
      // Its own install script compiles modules that Drover does not need. Only the password check needs one.
      for (const cwd of [folder, vscode, join(vscode, 'extensions')]) run('npm', install, cwd);
      const prefix = dirname(dirname(realpathSync(process.execPath)));
      const headers = existsSync(join(prefix, 'include/node')) && { npm_config_nodedir: prefix };
      run('npm', ['rebuild', 'argon2'], folder, { ...process.env, npm_config_build_from_source: 'true', ...headers });
    },
  },
];

const folderOf = (source) => join(cache, `code-server-${source.name}`);
const receiptOf = (source) => join(folderOf(source), 'installed');

/** The command that runs code-server: from PATH, else installed into .cache from conda-forge, else from npm. */
export function findCodeServer() {
  const onPath = which.sync('code-server', { nothrow: true });
  if (onPath) {
    const direct = inCondaPrefix(dirname(dirname(realpathSync(onPath))));
    return direct.every(existsSync) ? direct : [onPath];
  }
  const source = sources.find((each) => existsSync(receiptOf(each))) ?? install();
  return source.command(folderOf(source));
}

function install() {
  const faults = [];
  mkdirSync(cache, { recursive: true });
  for (const source of sources) {
    console.error(`Installing code-server from ${source.name} into .cache. This happens once.`);
    try {
      rmSync(folderOf(source), { recursive: true, force: true });
      source.install(folderOf(source));
      writeFileSync(receiptOf(source), '');
      return source;
    } catch (error) {
      faults.push(`${source.name}: ${error.message}`);
    }
  }
  throw new Error(`Could not install code-server. Put one on PATH, then try again.\n${faults.join('\n')}`);
}

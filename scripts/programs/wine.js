import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromDebian, installOnce, onPath, run } from './sources.js';

const LIBRARIES = 'usr/lib/x86_64-linux-gnu';
const DLLS = `${LIBRARIES}/wine/x86_64-windows`;
/** Wine takes a library in its own folder only if it has this mark after its DOS header. */
const BUILTIN = { mark: 'Wine builtin DLL', start: 64, end: 96 };

const debianWine = {
  name: 'debian',
  command: (folder) => ({
    wine: join(folder, 'usr/lib/wine/wine64'),
    server: join(folder, 'usr/lib/wine/wineserver64'),
    dlls: join(folder, DLLS),
    libraries: [LIBRARIES, 'lib/x86_64-linux-gnu'].map((path) => join(folder, path)).join(':'),
  }),
  async install(folder) {
    await fromDebian(folder, 'wine64', 'libwine', 'libz-mingw-w64');
    // Debian's wrapper looks for the server in /usr.
    rmSync(join(folder, 'usr/lib/wine/wineserver'));
    symlinkSync('wineserver64', join(folder, 'usr/lib/wine/wineserver'));
    // Unpacking runs no install script, and libwine's would have put zlib here.
    const zlib = readFileSync(join(folder, 'usr/x86_64-w64-mingw32/lib/zlib1.dll'));
    zlib.fill(0, BUILTIN.start, BUILTIN.end).write(BUILTIN.mark, BUILTIN.start);
    writeFileSync(join(folder, DLLS, 'zlib1.dll'), zlib);
  },
};

const windowsNode = {
  name: 'conda-forge',
  command: (folder) => join(folder, 'node.exe'),
  install: (folder) =>
    run(
      onPath('micromamba', 'mamba', 'conda'),
      ['create', '--yes', '--prefix', folder, '--no-deps', '--override-channels', '-c', 'conda-forge', 'nodejs=22'],
      { env: { ...process.env, CONDA_SUBDIR: 'win-64' } },
    ),
};

/** Throws on a machine where `findWine` cannot work. */
export function requireWineSources() {
  if (process.platform !== 'linux' || process.arch !== 'x64') throw new Error('this is not Linux on x86-64');
  for (const names of [['apt-get'], ['micromamba', 'mamba', 'conda']]) {
    if (!onPath(...names)) throw new Error(`there is no ${names.join(' or ')} on PATH`);
  }
}

/** The paths of Debian's Wine and of Node for Windows, which are installed into .cache. */
export async function findWine() {
  const [wine, node] = await Promise.all([
    installOnce('wine', [debianWine], 'It needs the packages of Debian 12.'),
    installOnce('windows-node', [windowsNode], 'It needs the win-64 packages of conda-forge.'),
  ]);
  return { ...wine, node };
}

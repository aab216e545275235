import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { findWine, requireWineSources } from '../../scripts/programs/wine.js';
import { scratch } from '../support/scratch';
import { describeSystem } from './describe-system';

const root = join(import.meta.dirname, '../..');
const INSTALL_MS = 15 * 60_000;
const SUITE_MS = 5 * 60_000;
/** Wine's cmd.exe reads a batch file in the OEM code page, whatever chcp has set. */
// Wine 8 also lets a second server listen on a pipe's name, which Windows refuses.
const NOT_UNDER_WINE = ['--grep=outside the profile|at the same moment', '--invert'];

/** Wine shows this machine's files as drive Z. */
const onZ = (path) => `Z:${path.replaceAll('/', '\\')}`;

/** tsx cannot run under Wine, so a suite is bundled. Each file still has to know where it came from. */
const ownPaths = {
  name: 'own-paths',
  setup: (plugin) =>
    plugin.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      contents: readFileSync(path, 'utf8')
        .replaceAll('import.meta.dirname', JSON.stringify(onZ(dirname(path))))
        .replaceAll('import.meta.url', JSON.stringify(`file:///Z:${path}`)),
    })),
};

const needsWine = {
  needs: "Debian on x86-64 with conda-forge's packages, gcc and binutils",
  probe() {
    requireWineSources();
    execFileSync('gcc', ['--version'], { stdio: 'pipe' });
    assert.match(execFileSync('ld', ['-V'], { encoding: 'utf8' }), /i386pep/, 'ld cannot link for Windows');
  },
};

describeSystem("Node for Windows, under Wine, on test/platforms' suites", needsWine, function () {
  this.timeout(SUITE_MS);
  let programs, folder, env;

  /** Node for Windows cannot write to a Unix pipe, so the output goes through a file. */
  async function wine(...args) {
    const log = join(scratch('log'), 'output');
    const file = openSync(log, 'w');
    const [code] = await once(spawn(programs.wine, args, { cwd: folder, env, stdio: ['ignore', file, file] }), 'exit');
    closeSync(file);
    return { code, output: readFileSync(log, 'utf8') };
  }

  function replacePowerShell() {
    const object = join(folder, 'list.o');
    const target = join(env.WINEPREFIX, 'drive_c/windows/system32/WindowsPowerShell/v1.0/powershell.exe');
    const bare = ['-mabi=ms', '-ffreestanding', '-fpie', '-fno-stack-protector', '-fno-asynchronous-unwind-tables'];
    const source = join(import.meta.dirname, 'wine/list-processes.c');
    execFileSync('gcc', ['-c', '-O1', '-fno-ident', '-mno-red-zone', ...bare, source, '-o', object]);
    execFileSync('objcopy', ['-R', '.note.GNU-stack', object]);
    const dlls = ['ntdll.dll', 'kernel32.dll'].map((name) => join(programs.dlls, name));
    execFileSync('ld', ['-m', 'i386pep', '--subsystem', 'console', '-e', 'start', object, ...dlls, '-o', target]);
  }

  before(async function () {
    this.timeout(INSTALL_MS);
    programs = await findWine();
    folder = scratch('wine');
    env = {
      HOME: folder,
      TMPDIR: folder,
      LANG: 'C.UTF-8',
      LD_LIBRARY_PATH: programs.libraries,
      WINEPREFIX: join(folder, 'prefix'),
      WINEDEBUG: '-all',
      // Wine would offer to download .NET and a browser, and would add entries to the user's menus.
      WINEDLLOVERRIDES: 'mscoree,mshtml,winemenubuilder.exe=',
    };
    const { code, output } = await wine('winecfg', '-v', 'win10');
    assert.equal(code, 0, output);
    replacePowerShell();
  });

  after(() => {
    // This ends every process of this prefix, and then waits until they have gone.
    if (env) for (const flag of ['-k', '-w']) spawnSync(programs.server, [flag], { env });
  });

  for (const name of ['hosting', 'sessions', 'windows']) {
    it(`passes ${name}.test.ts`, async () => {
      const [suite, results] = [join(folder, `${name}.cjs`), join(folder, `${name}.json`)];
      const entryPoints = [join(root, `test/platforms/${name}.test.ts`)];
      await build({ entryPoints, outfile: suite, bundle: true, platform: 'node', plugins: [ownPaths] });
      const mocha = [onZ(join(root, 'node_modules/mocha/bin/mocha.js')), '--no-config', '--no-package', '--exit'];
      const options = [
        '--timeout=60000',
        '--forbid-pending',
        '--reporter=json',
        `--reporter-option=output=${onZ(results)}`,
      ];
      const { code, output } = await wine(programs.node, ...mocha, ...options, ...NOT_UNDER_WINE, onZ(suite));

      assert.ok(existsSync(results), output);
      const { passes, failures } = JSON.parse(readFileSync(results, 'utf8'));
      for (const { fullTitle, duration } of passes) console.log(`      ✔ ${fullTitle} (${duration}ms)`);
      assert.ok(
        code === 0,
        [...failures.map(({ fullTitle, err }) => `${fullTitle}\n${err.stack}`), output].join('\n\n'),
      );
      assert.ok(passes.length > 0);
    });
  }
});

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { createProfile, testsOnDesktop } from '../../scripts/editor/profile.js';
import { packageExtension } from '../../scripts/package/vsix.js';
import { bareEnvironment, scratch } from './scratch';
import { endSessions } from './sessions';
import { launchInBrowser } from './workbench/browser';
import { launchOnDesktop } from './workbench/desktop';
import { EditorWindow, themes } from './workbench/window';

const root = join(import.meta.dirname, '../..');

/** What lets a test find things in the page, and find them the same way on a desktop. */
const drivable = {
  'workbench.colorTheme': themes[process.env.DROVER_TEST_THEME ?? 'dark'].id,
  'workbench.reduceMotion': 'on',
  'editor.cursorBlinking': 'solid',
  'editor.minimap.enabled': false,
  'drover.keepAwake': false,
  // A webview takes the focus when it finishes loading, which would close a palette that a test has just opened.
  'workbench.quickOpen.closeOnFocusLost': false,
  'window.dialogStyle': 'custom',
  'window.menuStyle': 'custom',
  'window.titleBarStyle': 'custom',
  'terminal.integrated.gpuAcceleration': 'off',
};

/** The runner packages once for all the suites. */
let packaged = process.env.DROVER_TEST_VSIX;

/** Work of the editor's own that no test looks at. One open JavaScript file would start four language servers. */
const frugal = {
  'files.associations': { '*.js': 'plaintext' },
  // Otherwise it lists the open files of every process on the machine, again and again, to look for ports.
  'remote.autoForwardPortsSource': 'output',
};

async function launch({
  vsix,
  settings,
  env: extra,
  askTrust = false,
  viewport = { width: 1440, height: 900 },
  profileFolder = scratch('profile'),
}) {
  const env = bareEnvironment({ DROVER_HOME: scratch('state'), ...extra });
  const profile = createProfile(profileFolder, { ...drivable, ...frugal, ...settings });
  const args = askTrust ? [] : ['--disable-workspace-trust'];
  const editor = await (testsOnDesktop() ? launchOnDesktop : launchInBrowser)({ profile, vsix, env, args, viewport });
  const stop = async () => {
    await editor.stop();
    // Keepers are made to outlive the editor.
    await endSessions(env.DROVER_HOME);
  };
  return { editor, env, stop };
}

/**
 * A real editor with the VSIX installed, in a throwaway profile and an environment built from nothing. The VSIX holds
 * dist as it was last built. Options: user `settings`, more `env`, `askTrust`, `viewport`, and a
 * `profileFolder` to use again.
 */
export async function startWorkbench(options = {}) {
  packaged ??= packageExtension(join(scratch('vsix'), 'drover.vsix'));
  const { editor, env, stop } = await launch({ ...options, vsix: await packaged });
  const windows = [];
  /** Drives a window that the editor has opened. */
  function adopt(page) {
    windows.push(new EditorWindow(page, editor));
    return windows.at(-1);
  }
  return {
    /** The editor's own, with its DROVER_HOME: give it to the `drover` command to reach the same queue. */
    env,
    stop,
    adopt,

    /** Opens a window on a folder, a .code-workspace file or nothing. */
    async open(folder, { ready = true } = {}) {
      const window = adopt(await editor.open(folder));
      if (ready) await window.ready();
      return window;
    },

    /** For `afterEach`: keeps a picture of each window if the test failed. */
    async recordFailure(test) {
      if (test.state !== 'failed') return;
      const open = windows.filter(({ page }) => !page.isClosed());
      await Promise.all(open.map((window, index) => window.screenshot(`failed ${test.title} ${index}`)));
    },
  };
}

/**
 * Runs a mocha file, which may import `vscode`, in the extension host of a window on `folder`, and fails as it does.
 * The file is bundled as CommonJS, so it cannot use `import.meta`. Other options are those of `startWorkbench`.
 */
export async function runInExtensionHost(file, { folder, env, extension = root, ...options }) {
  const out = scratch('suite');
  const run = {
    library: pathToFileURL(createRequire(import.meta.url).resolve('mocha')),
    suite: join(out, 'suite.js'),
    results: join(out, 'results'),
  };
  writeFileSync(run.results, '');
  await build({
    entryPoints: { suite: file, runner: join(import.meta.dirname, 'workbench/host-runner.ts') },
    outdir: out,
    bundle: true,
    platform: 'node',
    external: ['vscode'],
  });
  const { editor, stop } = await launch({ ...options, env: { ...env, DROVER_TEST_HOST_RUN: JSON.stringify(run) } });
  try {
    await editor.runTests({ folder, extension, tests: join(out, 'runner.js') });
  } finally {
    await stop();
  }

  const lines = readFileSync(run.results, 'utf8').split('\n').filter(Boolean);
  const results = lines.map((line) => JSON.parse(line));
  const tests = results.filter(({ title }) => title);
  for (const { title, failure, durationMs } of tests)
    console.log(failure ? `      ✗ ${title}` : `      ✔ ${title} (${durationMs}ms)`);
  const failures = tests.filter(({ failure }) => failure).map(({ title, failure }) => `${title}\n${failure}`);
  assert.ok(failures.length === 0, failures.join('\n\n'));
  assert.ok(tests.length > 0 && results.at(-1).finished, 'The suite did not run to its end in the extension host.');
}

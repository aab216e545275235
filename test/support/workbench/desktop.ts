import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { downloadAndUnzipVSCode, resolveCliPathFromVSCodeExecutablePath, runTests } from '@vscode/test-electron';
import spawn from 'cross-spawn';
import { _electron } from 'playwright-core';
import { screenVariables } from '../../../scripts/editor/profile.js';

const cachePath = join(import.meta.dirname, '../../../.cache/vscode');

/** The workbench in desktop VS Code, which @vscode/test-electron downloads. */
export async function launchOnDesktop({ profile, vsix, env: bare, args, viewport }) {
  const expected = await downloadAndUnzipVSCode({ cachePath });
  // VS Code for macOS has renamed its program since this version of the package.
  const executablePath = existsSync(expected) ? expected : join(expected, '../Code');
  const env = { ...screenVariables(), ...bare, VSCODE_CLI: '1' };
  const launchArgs = [...profile.args, ...args, '--no-sandbox', '--skip-release-notes', '--use-inmemory-secretstorage'];
  let app;

  function code(...words) {
    const cli = resolveCliPathFromVSCodeExecutablePath(executablePath);
    const { status, stderr } = spawn.sync(cli, [...profile.args, ...words], { env });
    if (status !== 0) throw new Error(`\`code ${words.join(' ')}\` failed: ${stderr}`);
  }

  async function newWindow(place) {
    if (app) return (await Promise.all([app.waitForEvent('window'), code('--new-window', ...place)]))[0];
    app = await _electron.launch({ executablePath, args: [...launchArgs, ...place], env });
    return app.firstWindow();
  }

  if (vsix) code('--install-extension', vsix);
  return {
    async open(folder) {
      const page = await newWindow(folder ? [folder] : []);
      await page.setViewportSize(viewport);
      return page;
    },

    close: async (page) => (await app.browserWindow(page)).evaluate((window) => window.close()),

    async runTests({ folder, extension, tests }) {
      // It adds this process's variables to those given, unless each is named as absent.
      const absent = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
      await runTests({
        vscodeExecutablePath: executablePath,
        extensionDevelopmentPath: extension,
        extensionTestsPath: tests,
        extensionTestsEnv: { ...absent, ...env },
        launchArgs: [folder, ...launchArgs],
      });
    },

    stop: async () => app?.close(),
  };
}

import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { startCodeServer } from '../../../scripts/editor/code-server.js';
import { findChromium } from '../../../scripts/programs/chromium.js';
import { findCodeServer } from '../../../scripts/programs/code-server.js';
import { bareEnvironment, scratch } from '../scratch';

/** With no graphics card, one spinner that turns takes most of a core. */
const KEEP_STILL = `{
  const still = new CSSStyleSheet();
  still.replaceSync('*, ::before, ::after { animation: none !important; transition: none !important }');
  document.adoptedStyleSheets = [still];
}`;

/** The editor's own extensions that tests use. The other ninety add a third to each window's start. */
const BUILT_IN = ['theme-defaults', 'json', 'yaml', 'markdown-basics'];

/** The arguments that leave the others out. A full run keeps them, as does a code-server whose files are not known. */
async function fewerExtensions() {
  const all = join((await findCodeServer()).at(-1), '../../../lib/vscode/extensions');
  if (process.env.DROVER_TEST_FULL || !existsSync(all)) return [];
  const few = scratch('built-in');
  for (const name of BUILT_IN) symlinkSync(join(all, name), join(few, name));
  return ['--builtin-extensions-dir', few];
}

/** The workbench as code-server serves it, in headless Chromium. Each page is a window with its own extension host. */
export async function launchInBrowser({ profile, vsix, env, args, viewport }) {
  const executablePath = await findChromium();
  const server = await startCodeServer({ profile, vsix, env, args: [...args, ...(await fewerExtensions())] });
  // With a profile on disk, a reload or a second window finds the workbench's code already fetched and compiled.
  const context = await chromium.launchPersistentContext(scratch('browser'), {
    executablePath,
    env: bareEnvironment(),
    args: ['--disable-gpu', '--js-flags=--no-turbofan --no-maglev'],
    extraHTTPHeaders: { 'accept-encoding': 'identity' },
    viewport,
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  await context.addInitScript(KEEP_STILL);
  await context.request.post(`${server.url}/login`, { form: { password: server.password }, maxRedirects: 0 });
  const address = (folder, query = {}) => {
    const place = folder ? { [folder.endsWith('.code-workspace') ? 'workspace' : 'folder']: folder } : { ew: 'true' };
    return `${server.url}/?${new URLSearchParams({ ...place, ...query })}`;
  };

  return {
    async open(folder) {
      const page = await context.newPage();
      await page.goto(address(folder), { waitUntil: 'commit' });
      return page;
    },

    /** Leaving the page is what tells the server that its extension host can go. */
    async close(page) {
      page.once('dialog', (dialog) => dialog.accept());
      await page.goto('about:blank');
      await page.close();
    },

    async runTests({ folder, extension, tests }) {
      const page = await context.newPage();
      const remote = (path) => `vscode-remote://${new URL(server.url).host}${path}`;
      const payload = JSON.stringify([
        ['extensionDevelopmentPath', remote(extension)],
        ['extensionTestsPath', remote(tests)],
      ]);
      let finish;
      const finished = new Promise((resolve) => (finish = resolve));
      await page.exposeFunction('codeAutomationLog', (type, words) => type === 'error' && console.error(...words));
      await page.exposeFunction('codeAutomationExit', finish);
      await page.goto(address(folder, { payload }), { waitUntil: 'commit' });
      await finished;
    },

    async stop() {
      await context.close();
      await server.stop();
    },
  };
}

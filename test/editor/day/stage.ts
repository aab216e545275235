import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { writeFiles } from '../../support/scratch';
import { until } from '../../support/until';

export const files = {
  'README.md': '# Shop\n',
  'package.json': '{ "name": "shop", "scripts": { "test": "grep -q total src/cart.rb" } }\n',
  'src/cart.rb': 'def total(items)\n  items.sum(&:price)\nend\n',
};

/** HTML, a command link, an icon and an escape sequence. Wherever it is shown, it must read as `HOSTILE_AS_TEXT`. */
export const HOSTILE = '<b>x</b> [y](command:drover.stopAll) $(bug) \x1b[31mz';
export const HOSTILE_AS_TEXT = '<b>x</b> [y](command:drover.stopAll) $(bug) z';

const HOVER_LIMIT_MS = 4000;

/** What a reader sees: the invisible joiners that keep text inert are dropped, and all spaces are alike. */
export const textOf = async (locator) =>
  (await locator.allInnerTexts()).join(' ').replaceAll('\u2060', '').replace(/\s+/g, ' ');

/** What the scenes of the day share: one repository, one scripted model and one window. */
export class Stage {
  repo;
  model;
  env;
  window;
  #scripts = new Map();

  get page() {
    return this.window.page;
  }

  /** Scripts the model for the conversation whose first prompt holds these words. */
  script(words, script) {
    this.#scripts.set(words, script);
  }

  reply(request) {
    const [, script] = [...this.#scripts].find(([words]) => request.prompts[0]?.includes(words)) ?? [];
    return script?.(request) ?? 'Nothing to do.';
  }

  requests(words) {
    return this.model.requests.filter(({ kind, prompts }) => kind === 'turn' && prompts[0]?.includes(words));
  }

  async drover(...args) {
    const command = [join(import.meta.dirname, '../../../dist/drover.cjs'), ...args];
    return (await promisify(execFile)(process.execPath, command, { cwd: this.repo, env: this.env })).stdout;
  }

  async tasks() {
    return JSON.parse(await this.drover('list', '--json'));
  }

  async task(words) {
    return (await this.tasks()).find(({ title }) => title.includes(words));
  }

  /** Opens a file of the repository, after writing it if a text is given. */
  async open(path, text) {
    if (text !== undefined) writeFiles(this.repo, { [path]: text });
    await this.page.keyboard.press('ControlOrMeta+P');
    await this.page.locator('.quick-input-widget input[type="text"]').fill(join(this.repo, path));
    await this.window.pick(path.split('/').at(-1));
    await this.page.locator('.tab.active', { hasText: path.split('/').at(-1) }).waitFor();
  }

  /** Writes the workspace's settings. The breadcrumbs go off with them, which shows when they are in force. */
  async configure(settings) {
    await this.open('.vscode/settings.json', '');
    await this.page.locator('.monaco-editor.focused[data-uri$="settings.json"]').waitFor();
    await this.page.keyboard.insertText(JSON.stringify({ ...settings, 'breadcrumbs.enabled': false }));
    await this.page.keyboard.press('ControlOrMeta+S');
    await this.page.locator('.monaco-breadcrumbs').waitFor({ state: 'hidden' });
  }

  quickRow(text) {
    return this.window.quickRow(text);
  }

  /** Opens New Task from the keyboard, types a prompt, and waits for the box to have taken it. */
  async typeTask(prompt) {
    await this.page.keyboard.press('Control+Alt+N');
    await this.quickRow('Permissions').waitFor();
    await this.page.keyboard.insertText(prompt);
    await this.quickRow('Queue').waitFor();
  }

  /** Waits for a row's tooltip to hold a text, and gives the tooltip. Redrawing the row closes it, so this hovers again. */
  async tooltip(name, text) {
    const hover = this.page.locator('.monaco-hover:visible');
    const isShown = async () => (await textOf(hover)).includes(text);
    await until(`"${text}" in the tooltip of ${name}`, async () => {
      await this.page.mouse.move(0, 0);
      await this.window.row(name).hover({ position: { x: 100, y: 10 } });
      return until('it to open', isShown, HOVER_LIMIT_MS).catch(() => false);
    });
    return hover;
  }

  thread(text) {
    return this.page.locator('.review-widget:visible', { hasText: text }).first();
  }

  async comment(line, text) {
    await this.openThread(line);
    await this.replyIn(this.thread(''), text, 'Add Comment');
  }

  /** On a line of the open diff. The gutter's button comes only on a hover after the file takes comments. */
  async openThread(line) {
    const button = this.page.locator('.editor.modified .comment-range-glyph.line-hover');
    await until('the button to comment', async () => {
      await this.page.mouse.move(0, 0);
      const row = this.page.locator('.editor.modified .view-line', { hasText: line });
      // A moment after any typing the button goes to the cursor's line, wherever the pointer is.
      await row.click();
      // It lingers for a moment on the line that had it before.
      return (await button.count()) > 0 && Math.abs((await button.boundingBox())?.y - (await row.boundingBox())?.y) < 5;
    });
    await button.click({ force: true });
    await this.thread('').waitFor();
  }

  /** Writes in a thread's reply box, and presses its button. */
  async replyIn(thread, text, button) {
    const opener = thread.locator('.review-thread-reply-button');
    if (await opener.isVisible()) await opener.click();
    await thread.locator('.comment-form .monaco-editor').click();
    await this.page.keyboard.insertText(text);
    await thread.getByText(button, { exact: true }).click();
  }

  /** Waits for a text or a pattern. The editor draws a view in parts, so one look after another part has come is a race. */
  shows(locator, text) {
    const isIn = (shown) => (text instanceof RegExp ? text.test(shown) : shown.includes(text));
    return until(
      async () => `"${text}" in "${await textOf(locator)}"`,
      async () => isIn(await textOf(locator)),
    );
  }

  async tidy() {
    const { page, window } = this;
    await page.keyboard.press('Escape');
    await page.locator('.sidebar .title-label').click();
    if ((await page.locator('.tab').count()) > 0) {
      await window.command('View: Close All Editor Groups');
      await page.locator('.tab').first().waitFor({ state: 'detached' });
    }
    if ((await page.locator('.notification-toast').count()) > 0)
      await window.command('Notifications: Clear All Notifications');
  }
}

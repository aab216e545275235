import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../until';

const screenshots = join(import.meta.dirname, '../../../.cache/screenshots');

/** Limits are for a loaded machine. Nothing waits this long when all is well. */
const ACTION_LIMIT_MS = 60_000;
const START_LIMIT_MS = 180_000;
const KEY_LIMIT_MS = 3000;

export const themes = {
  dark: { id: 'Default Dark Modern', name: 'Dark Modern', className: 'vs-dark' },
  light: { id: 'Default Light Modern', name: 'Light Modern', className: 'vs' },
  contrast: { id: 'Default High Contrast', name: 'Dark High Contrast', className: 'hc-black' },
};

/** One editor window, driven as a user drives it. */
export class EditorWindow {
  constructor(
    readonly page,
    private readonly editor,
  ) {
    page.setDefaultTimeout(ACTION_LIMIT_MS);
  }

  get statusItem() {
    return this.page.locator('.statusbar-item[id$="drover.status"]');
  }

  /** Waits until the extension is active and has filled its tree. */
  ready() {
    return this.statusItem.waitFor({ timeout: START_LIMIT_MS });
  }

  /** Runs a palette command by its title, such as `Drover: New Task`. */
  async command(title) {
    const input = this.page.locator('.quick-input-widget input[type="text"]');
    const isOpen = async () => (await input.isVisible()) && (await input.inputValue()).startsWith('>');
    const row = this.quickRow(title);
    const soon = (probe) => until('the key to act', probe, KEY_LIMIT_MS).catch(() => false);
    // A webview takes the focus in two moves, outer frame and then inner, and the editor drops a key pressed between.
    // The palette also keeps the commands that applied when it opened, so one that is missing takes another opening.
    const isOffered = async () => {
      await this.page.keyboard.press('F1');
      if (!(await soon(isOpen))) return false;
      await input.fill(`>${title}`);
      return (await soon(() => row.isVisible())) || input.press('Escape');
    };
    await until(`"${title}" in the palette`, isOffered, ACTION_LIMIT_MS);
    await row.click();
  }

  /** The first QuickPick row that holds this text. A closed list keeps its rows, and the next one reuses them for others. */
  quickRow(text) {
    return this.page.locator('.quick-input-list .monaco-list-row:visible', { hasText: text }).first();
  }

  async pick(text) {
    await this.quickRow(text).click();
  }

  /** Types in the open input box or QuickPick, and accepts. */
  async enter(text) {
    const input = this.page.locator('.quick-input-widget input[type="text"]');
    await input.fill(text);
    await input.press('Enter');
  }

  async showSidebar() {
    const tab = this.page.locator('.activitybar').getByRole('tab', { name: /^Drover/ });
    if ((await tab.getAttribute('aria-selected')) !== 'true') await tab.click();
  }

  /** A row of the sidebar's tree. */
  row(name) {
    return this.page.locator('.sidebar').getByRole('treeitem', { name }).first();
  }

  async rowAction(name, action) {
    await this.row(name).hover();
    await this.row(name).getByRole('button', { name: action }).click();
  }

  /** Chooses from a row's context menu. */
  async rowMenu(name, action) {
    await this.row(name).click({ button: 'right' });
    // A menu ignores a click in its first moments, lest it be the release of the button that opened it.
    await this.page.getByRole('menuitem', { name: action }).hover();
    await this.page.keyboard.press('Enter');
  }

  toast(text) {
    return this.page.locator('.notification-toast', { hasText: text });
  }

  /** The frame of the visible webview that holds `selector`: `.task` for a task's panel, `.report` for the report. */
  webview(selector) {
    const holds = async (frame) => {
      const outer = await frame.parentFrame()?.frameElement();
      return (await outer?.isVisible()) && (await frame.locator(selector).count()) > 0;
    };
    const find = async () => {
      const frames = this.page.frames().filter((frame) => frame.parentFrame()?.parentFrame());
      // A frame can go away while it is being asked.
      for (const frame of frames) if (await holds(frame).catch(() => false)) return frame;
    };
    return until(`a webview with ${selector}`, find, ACTION_LIMIT_MS);
  }

  /** `dark`, `light` or `contrast`, for every window of the profile. */
  async theme(kind) {
    const { name, className } = themes[kind];
    await this.command('Preferences: Color Theme');
    await this.page.getByPlaceholder('Select Color Theme').fill(name);
    await this.pick(name);
    await this.page.locator(`.monaco-workbench.${className}`).waitFor();
  }

  /** Saves .cache/screenshots/NAME.png. */
  async screenshot(name) {
    mkdirSync(screenshots, { recursive: true });
    await this.page.screenshot({ path: join(screenshots, `${name.replace(/\W+/g, '-')}.png`) });
  }

  async reload() {
    await Promise.all([this.page.waitForEvent('load'), this.command('Developer: Reload Window')]);
    await this.ready();
  }

  close() {
    return this.editor.close(this.page);
  }
}

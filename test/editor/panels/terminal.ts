import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { scratch, writeFiles } from '../../support/scratch';
import { until } from '../../support/until';

/** Fills the scrollback, writes down every byte that it is sent, and questions its terminal when it gets a `?`. */
const PROGRAM = `
const { appendFileSync } = require('node:fs');
process.stdin.setRawMode(true).on('data', (keys) => {
  appendFileSync(__dirname + '/keys', keys);
  if (String(keys) === '?') console.log('\\x1b[c\\x1b[?1004hasked');
});
process.stdout.on('resize', () => console.log('columns ' + process.stdout.columns));
for (let line = 1; line <= 300; line++) console.log('sheep ' + line + ';');
console.log('\\n________\\n');
console.log('\\x1b[31mred\\x1b[0m src/gate.js:3');
`;

export function terminal(day) {
  const folder = scratch();
  let task, panel;
  const screen = (text) => panel.locator('.xterm-rows', { hasText: text }).waitFor();
  const received = () => readFileSync(join(folder, 'keys'), 'utf8');

  /** What the program gets for some keys. A full stop follows them, to know that all have arrived. */
  async function sentBy(press) {
    writeFiles(folder, { keys: '' });
    await press(day.window.page.keyboard);
    await day.window.page.keyboard.press('.');
    await until('the keys', () => received().endsWith('.'));
    return received().slice(0, -1);
  }

  /**
   * Where some text is on the page, if it is in sight. The terminal opens at its session's size, with its last rows
   * below the window, and moves them again when it has been fitted to its pane.
   */
  async function placeOf(text) {
    const box = await panel.locator('.xterm-rows span', { hasText: text }).boundingBox();
    const pane = await panel.locator('.terminal-pane .screen').boundingBox();
    const isInSight = box?.width > 0 && pane && box.y >= pane.y && box.y + box.height <= pane.y + pane.height;
    return isInSight ? box : undefined;
  }

  before(async () => {
    writeFiles(folder, { 'program.cjs': PROGRAM });
    task = await day.queue({ title: 'Count the sheep', steps: [{ run: `node ${folder}/program.cjs` }] });
    await day.reaches(task, 'running');
    panel = await day.showLog('Count the sheep', 'running');
    await screen('sheep 300;');
  });

  after(() => day.connection.api.cancel({ task }));

  it("shows the theme's colours", async () => {
    // A redraw replaces the span, and one that has left the page has no colour.
    const span = panel.locator('.xterm-rows span', { hasText: /^red$/ });
    const colour = await until('a colour', () => span.evaluate((each) => getComputedStyle(each).color));
    const [red, green, blue] = colour.match(/\d+/g).map(Number);
    assert.ok(red > 1.5 * green && red > 1.5 * blue, colour);
  });

  it('draws underscores, which the usual Linux fonts put below a tight line', async () => {
    const picture = (clip) => day.window.page.screenshot({ clip });
    await until('them to differ from the blank beside them', async () => {
      const box = await placeOf(/^_{8}$/);
      if (!box) return false;
      const differ = !(await picture(box)).equals(await picture({ ...box, x: box.x + 2 * box.width }));
      // If the rows have moved meanwhile, the pictures are of other text.
      return differ && isDeepStrictEqual(await placeOf(/^_{8}$/), box);
    });
  });

  it('sends Esc, Shift+Enter, Ctrl+C and Shift+Tab to the session', async () => {
    await panel.locator('.xterm-screen').click();
    const sent = await sentBy(async (keyboard) => {
      for (const key of ['Escape', 'Shift+Enter', 'Control+c', 'Shift+Tab', 'Enter']) await keyboard.press(key);
    });
    assert.equal(sent, '\x1b\x1b\r\x03\x1b[Z\r');
  });

  it('pastes once', async () => {
    await day.window.page.evaluate(() => navigator.clipboard.writeText('ewe'));
    const sent = await sentBy(async (keyboard) => {
      await keyboard.press('ControlOrMeta+v');
      await until('the paste', received);
    });
    assert.equal(sent, 'ewe');
  });

  it("leaves a program's queries to the keeper", async () => {
    const sent = await sentBy(async (keyboard) => {
      await keyboard.press('?');
      await screen('asked');
    });
    assert.equal(sent, '?\x1b[?1;2c');
  });

  it('can be left by keyboard, and tells the session when its pane is resized', async () => {
    const widths = async () => (await panel.locator('.xterm-rows').innerText()).match(/columns \d+/g) ?? [];
    const before = (await widths()).length;
    await day.window.page.keyboard.press('F6');
    await panel.locator('.conversation:focus').waitFor();
    await panel.getByRole('separator').press('ArrowLeft');
    await until('a new width', async () => (await widths()).length > before);
  });

  it('finds text in its scrollback', async () => {
    await panel.locator('.xterm-screen').click();
    await day.window.page.keyboard.press('ControlOrMeta+f');
    await panel.getByRole('textbox', { name: 'Find in the terminal' }).fill('sheep 7;');
    await panel.getByText('1 of 1').waitFor();
    await screen('sheep 7;');
    await day.window.screenshot('task find');
    await day.window.page.keyboard.press('Escape');
    await panel.locator('.xterm-helper-textarea:focus').waitFor();
  });

  it('stays live when its tab is moved to another group', async () => {
    await day.window.command('View: Move Editor into Group Below');
    await day.window.command('View: Join All Editor Groups');
    panel = await day.window.webview('.task');
    await panel.locator('.xterm-screen').click();
    assert.equal(await sentBy((keyboard) => keyboard.type('baa')), 'baa');
  });

  it('comes back after a reload, on the same session', async () => {
    await day.window.reload();
    panel = await day.window.webview('.task');
    await screen('sheep 300;');
    await panel.locator('.xterm-screen').click();
    assert.equal(await sentBy((keyboard) => keyboard.type('baa')), 'baa');
  });

  it('opens a path on Ctrl+click', async () => {
    const { mouse, keyboard } = day.window.page;
    // The pointer follows the path, which a redraw can move from under it.
    await until('the path to be a link', async () => {
      const box = await placeOf('gate.js');
      if (box) await mouse.move(box.x + 40, box.y + box.height / 2, { steps: 2 });
      return box && (await panel.locator('.xterm-cursor-pointer').isVisible());
    });
    await keyboard.down('Control');
    await mouse.down();
    await mouse.up();
    await keyboard.up('Control');
    await day.window.page.locator('.statusbar', { hasText: 'Ln 3, Col 1' }).waitFor();
  });

  it("attaches VS Code's own terminal to the same session", async () => {
    await panel.getByRole('button', { name: 'Open in Terminal' }).click();
    const own = day.window.page.locator('.part.panel .xterm-screen', { hasText: 'sheep 300;' });
    await own.click();
    const sent = await sentBy((keyboard) => keyboard.type('hello'));
    // The program has asked to be told of the focus, and the news of this click may come late.
    assert.equal(sent.replaceAll('\x1b[I', '').replaceAll('\x1b[O', ''), 'hello');
    await day.window.command('Terminal: Kill All Terminals');
  });
}

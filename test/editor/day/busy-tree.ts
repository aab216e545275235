import assert from 'node:assert/strict';
import { PAGE_SIZE } from '../../../src/editor/tree/board';

const BALES = PAGE_SIZE + 5;

/** What the tree shows only when tasks cross, or pile up. */
export function busyTree(stage) {
  async function queue(name, tasks) {
    await stage.open(`${name}.drover.json`, JSON.stringify({ tasks }));
    await stage.window.command('Drover: Queue Task File');
  }

  it('warns of a conflict while one of the two tasks is still running', async () => {
    const { window } = stage;
    await queue('gate', [
      { title: 'Red gate', steps: [{ run: 'echo red > gate.txt' }] },
      { title: 'Blue gate', steps: [{ run: 'echo blue > gate.txt' }, { run: 'sleep 600' }] },
    ]);
    const blue = window.row(/^Blue gate, running .*conflicts in gate\.txt/);
    await blue.locator('.codicon-warning').waitFor();
    await window.row(/^Red gate, conflicts in gate\.txt · 1 file/).waitFor();
    await blue.locator('.monaco-tl-twistie').click();
    await window.row('Conflicts with "Red gate", gate.txt').waitFor();
    await window.row('2. sleep 600').locator('.codicon-loading').waitFor();
    await stage.tooltip(/^Red gate/, 'Conflicts with "Blue gate"');
    await window.screenshot('day conflict');

    await window.rowMenu(/^Blue gate/, 'Cancel');
    await window.row('Blue gate, cancelled').waitFor();
    await window.row(/^Red gate, 1 file \+1 −0 · check passed$/).waitFor();
  });

  it('shows old tasks a page at a time', async () => {
    const { window, page } = stage;
    await window.command('Drover: Pause Queue');
    await queue(
      'bales',
      Array.from({ length: BALES }, (_, index) => ({ prompt: `Bale ${index + 1}` })),
    );
    await window.command('Drover: Search Tasks');
    await page.getByText('The tree follows as you type').waitFor();
    await window.enter('Bale ');
    await window.row(`Queued ${BALES}`).waitFor();
    await window.command('Drover: Stop All');
    await page.getByRole('dialog').getByRole('button', { name: 'Stop All' }).click();
    await window.row(`Finished ${PAGE_SIZE}+`).waitFor();
    await window.row(/^Queued/).waitFor({ state: 'detached' });

    await page.locator('.sidebar').getByRole('tree').press('End');
    await window.row('Show more').and(page.locator('.focused')).waitFor();
    await window.screenshot('day paging');
    await page.keyboard.press('Enter');
    await window.row('Show more').waitFor({ state: 'detached' });
    await window.row(`Finished ${BALES}`).waitFor();
    assert.equal(await window.row(/^Bale/).getAttribute('aria-setsize'), String(BALES));
    await window.command('Drover: Clear Search and Filter');
  });

  it("pages them in a command's picker too, and archives them all", async () => {
    const { window, page } = stage;
    const search = (text) => page.getByPlaceholder('Which task?').fill(text);
    await window.row(`Finished ${PAGE_SIZE}+`).waitFor();
    await window.command('Drover: Archive');
    await search('All');
    await stage.shows(stage.quickRow(/All \d+ tasks/), 'listed so far');
    await search('Show more');
    await window.pick('Show more');
    await window.row(`Finished ${BALES + 1}`).waitFor();
    await stage.quickRow('Bale').waitFor();
    await search('All');
    await window.pick(`All ${BALES + 1} tasks`);
    await window.row('Finished').waitFor({ state: 'detached' });
    await window.command('Drover: Resume Queue');
  });
}

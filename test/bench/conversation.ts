import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { builtCommand } from '../cli/drover';
import { storeLongConversation } from '../support/conversation';
import { startWorkbench } from '../support/workbench';
import { inTurns, median, timed, withDrover } from './measure';

const SIZES = [100, 10_000];
/** Playwright's own looking would slow the page down, so it keeps still for this long, and the page takes the times. */
const QUIET_MS = 2000;
const NOTE_TIME = `if (window !== top) {
  const look = setInterval(() => {
    if (!document.querySelector('.entry')) return;
    globalThis.shownAtMs = Date.now();
    clearInterval(look);
  }, 5);
}`;
/** Each is timed in the page, up to the frame after it has been drawn. */
const MEASURE = `(async () => {
  const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const timed = async (act) => { await drawn(); const from = performance.now(); act(); await drawn(); return performance.now() - from; };
  const [box, pane] = ['[role=search] input', '.conversation'].map((selector) => document.querySelector(selector));
  const type = (text) => () => { box.value = text; box.dispatchEvent(new Event('input')); };
  const [keys, scrolls] = [[], []];
  for (let step = 0; step < 12; step++) scrolls.push(await timed(() => pane.scrollBy({ top: -800 })));
  for (let letters = 1; letters <= 12; letters++) keys.push(await timed(type('tally-7-done'.slice(0, letters))));
  if (document.querySelector('[role=search] [role=status]').textContent !== '1 of 1') throw new Error('It was not found.');
  return { key: Math.max(...keys), scroll: Math.max(...scrolls) };
})()`;

export const conversation = () =>
  withDrover({}, async (drover) => {
    const tasks = [];
    for (const amount of SIZES)
      tasks.push(await drover.reach(await drover.add({ prompt: `Night of ${amount} entries` }), 'review'));
    await drover.stop();
    for (const [index, { id, sessions, createdAtMs }] of tasks.entries())
      await storeLongConversation(drover.home, {
        task: id,
        session: sessions[0].id,
        amount: SIZES[index],
        untilMs: createdAtMs,
      });
    const print =
      ({ id }) =>
      () =>
        timed(() => promisify(execFile)(builtCommand(), ['conversation', id], { env: drover.env, maxBuffer: 1 << 28 }));
    const printed = (await inTurns(5, ...tasks.map(print))).map(median);

    await drover.start({ dispatch: false });
    const change =
      ({ id: task }) =>
      async () => {
        let news;
        while (news?.more !== false) news = await drover.api.conversation({ task, after: news?.cursor });
        const next = drover.api.conversation({ task, after: news.cursor, wait: true });
        const tookMs = await timed(() => Promise.all([drover.api.send({ task, text: 'And the gate' }), next]));
        await drover.api.withdraw({ task, followUp: (await next).waiting[0].id });
        return tookMs;
      };
    const changed = (await inTurns(9, ...tasks.map(change))).map(median);
    await drover.stop();

    const workbench = await startWorkbench({ env: { DROVER_HOME: drover.home } });
    try {
      const window = await workbench.open(drover.repo);
      await window.showSidebar();
      await window.page.context().addInitScript(NOTE_TIME);
      const open = (amount) => async () => {
        await window.row(`Night of ${amount} entries`).click({ button: 'right' });
        await window.page.getByRole('menuitem', { name: 'Show Log' }).hover();
        await setTimeout(QUIET_MS);
        const askedAtMs = Date.now();
        await window.page.keyboard.press('Enter');
        await setTimeout(QUIET_MS);
        const frame = await window.webview('.task');
        const shownAtMs = await (await frame.waitForFunction('globalThis.shownAtMs')).jsonValue();
        const figures = await frame.evaluate(MEASURE);
        await window.command('View: Close All Editors');
        return { shown: shownAtMs - askedAtMs, ...figures };
      };
      const samples = await inTurns(5, ...SIZES.map(open));
      const of = (name) => samples.map((runs) => median(runs.map((run) => run[name])));
      const row = (work, [small, large]) => ({ work, value: large, baseline: { name: '100 entries', value: small } });
      return [
        row('Show Log → conversation on screen, 10,000 entries', of('shown')),
        row('The slowest key of a search, to its match on screen', of('key')),
        row('The slowest of 12 screens scrolled back', of('scroll')),
        row('A follow-up sent → a reader has it', changed),
        row('`drover conversation`, hosting the engine itself', printed),
      ];
    } finally {
      await workbench.stop();
    }
  });

import { setTimeout } from 'node:timers/promises';
import { startWorkbench } from '../support/workbench';
import { figuresFrom } from './in-host';
import { inTurns, median, timed, withDrover } from './measure';
import { outputFile, print } from './recorded-output';

const SIZES = [1, 100];
/** Playwright's own looking would slow the page down, so it keeps still for this long, and the page takes the times. */
const QUIET_MS = 1500;
const NOTE_TIMES = `if (window !== top) {
  globalThis.times = {};
  const look = setInterval(() => {
    if (document.body?.dataset.subject) times.page ??= Date.now();
    if (!document.querySelector('.xterm-rows')?.textContent.includes('end of ')) return;
    times.text = Date.now();
    clearInterval(look);
  }, 5);
}`;

export const panel = () =>
  withDrover({ settings: { logSessionMegabytes: 1000 } }, async (drover) => {
    const tasks = [];
    for (const size of SIZES) {
      const run = `${print(outputFile(size))}; printf '\\033[?2026l\\r\\nend of ${size}\\r\\n'; touch made`;
      tasks.push(
        await drover.reach(await drover.add({ title: `Log of ${size} MB`, steps: [{ run }] }), 'review', 120_000),
      );
    }
    const snapshot =
      ({ results }) =>
      () =>
        timed(() => new Promise((resolve) => drover.api.view(results[0].session, resolve)));
    const [smallSnapshot, largeSnapshot] = (await inTurns(9, ...tasks.map(snapshot))).map(median);

    await drover.stop();
    const empty = median(await figuresFrom('empty-webview.host.ts', { folder: drover.repo }));
    const workbench = await startWorkbench({ env: { DROVER_HOME: drover.home } });
    try {
      const window = await workbench.open(drover.repo);
      await window.showSidebar();
      await window.page.context().addInitScript(NOTE_TIMES);
      const open = (size) => async () => {
        await window.row(`Log of ${size} MB`).click({ button: 'right' });
        await window.page.getByRole('menuitem', { name: 'Show Log' }).hover();
        await setTimeout(QUIET_MS);
        const askedAtMs = Date.now();
        await window.page.keyboard.press('Enter');
        await setTimeout(QUIET_MS);
        const frame = await window.webview('.task');
        const noted = await frame.waitForFunction(() => globalThis.times.text && globalThis.times);
        const { page, text } = await noted.jsonValue();
        await window.command('View: Close All Editors');
        return { page: page - askedAtMs, text: text - askedAtMs };
      };
      const samples = await inTurns(5, ...SIZES.map(open));
      const [small, large] = samples.map((runs) => median(runs.map(({ text }) => text)));
      return [
        {
          work: 'Show Log → text on screen, 100 MB log',
          value: large,
          baseline: { name: '1 MB log', value: small },
          target: 'under 300 ms',
          met: Math.max(small, large) < 300,
        },
        { work: 'The same', value: large, baseline: { name: 'an empty webview', value: empty } },
        { work: 'Of that, until the page exists', value: median(samples.flat().map(({ page }) => page)) },
        {
          work: 'Of that, getting the snapshot',
          value: largeSnapshot,
          baseline: { name: '1 MB log', value: smallSnapshot },
        },
      ];
    } finally {
      await workbench.stop();
    }
  });

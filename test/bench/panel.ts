import { startWorkbench } from '../support/workbench';
import { figuresFrom } from './in-host';
import { inTurns, median, timed, withDrover } from './measure';
import { outputFile, print } from './recorded-output';

const SIZES = [1, 100];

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
      const open = (size) => async () => {
        await window.row(`Log of ${size} MB`).click({ button: 'right' });
        const item = window.page.getByRole('menuitem', { name: 'Show Log' });
        await item.hover();
        const took = await timed(async () => {
          await window.page.keyboard.press('Enter');
          const frame = await window.webview('.task');
          await frame.waitForFunction(
            (text) => globalThis.document.querySelector('.xterm-rows')?.textContent.includes(text),
            `end of ${size}`,
          );
        });
        await window.command('View: Close All Editors');
        return took;
      };
      const [small, large] = (await inTurns(5, ...SIZES.map(open))).map(median);
      return [
        {
          work: 'Show Log → text on screen, 100 MB log',
          value: large,
          baseline: { name: '1 MB log', value: small },
          target: 'under 300 ms',
          met: Math.max(small, large) < 300,
        },
        { work: 'The same', value: large, baseline: { name: 'an empty webview', value: empty } },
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

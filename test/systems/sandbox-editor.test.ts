import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { builtCommand } from '../cli/drover';
import { withBubblewrap } from '../support/bubblewrap';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { describeSandbox } from './sandbox/fixture';

describeSandbox('the sandbox in the editor', ({ serve }) => {
  let bench, model;
  afterEach(async function () {
    await bench?.recordFailure(this.currentTest);
    await bench?.stop();
    await model?.close();
  });

  it('is proposed, is marked in the tree and the panel, and has the hosts that are ticked allowed', async () => {
    const [wanted, unwanted] = await Promise.all([serve(), serve()]);
    const fetching = ({ port }) => `curl -sf --noproxy '' -x "$HTTP_PROXY" http://localhost:${port}/ >> got.txt`;
    model = await startModel(turn({ shell: `${fetching(wanted)}; ${fetching(unwanted)}; echo tried` }, 'Done.'));
    const repo = repository({ 'package.json': '{"scripts":{"test":"true"}}' });
    bench = await startWorkbench({ env: withBubblewrap(cliEnvironment(model, { trust: [repo] })) });
    const window = await bench.open(repo);
    const { page } = window;
    const choice = (text) => page.locator('.quick-input-list .monaco-list-row', { hasText: text });
    const drover = (...args) => promisify(execFile)(builtCommand(), args, { cwd: repo, env: bench.env });
    await window.showSidebar();

    await window.command('Drover: Set Up Repository');
    await choice('Sandbox').waitFor();
    await window.screenshot('sandbox proposal');
    await page.keyboard.press('Enter');
    await page.locator('.tab.active', { hasText: 'config.yaml' }).waitFor();
    assert.equal(parse(readFileSync(join(repo, '.drover/config.yaml'), 'utf8')).defaults.sandbox, true);

    const id = (await drover('add', 'Fetch the prices')).stdout.trim();
    const task = async () => JSON.parse((await drover('show', id, '--json')).stdout);
    await until('its review', async () => (await task()).state === 'review', 120_000);
    assert.match(await window.row('Fetch the prices').innerText(), /sandbox/);
    await window.row('Fetch the prices').click();
    const panel = await window.webview('.task');
    await panel.getByText('Sandbox', { exact: true }).waitFor();
    await window.screenshot('sandbox marks');

    await panel.getByRole('button', { name: 'Allow Blocked Hosts' }).click();
    await choice(`localhost:${unwanted.port}`).click();
    await window.screenshot('sandbox blocked hosts');
    await page.locator('.quick-input-widget').getByRole('button', { name: 'OK' }).click();
    await until('its second review', async () => wanted.visits > 0 && (await task()).state === 'review', 120_000);
    await window.screenshot('sandbox allowed');
    assert.deepEqual([unwanted.visits, (await task()).blockedHosts], [0, [`localhost:${unwanted.port}`]]);
  }).timeout(400_000);
});

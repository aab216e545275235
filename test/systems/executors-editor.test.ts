import assert from 'node:assert/strict';
import { builtCommand, dismissUsers, user } from '../cli/drover';
import { bareEnvironment, repository } from '../support/scratch';
import { startWorkbench } from '../support/workbench';
import { describeSystem } from './describe-system';
import { commands, eventually, PATIENCE_MS, useFarSides } from './executors/fixture';
import { asRoot } from './executors/namespaces';

describeSystem('executors in the editor', asRoot, function () {
  this.timeout(400_000);
  const far = useFarSides({ ssh: true });
  let bench;
  afterEach(async function () {
    await bench?.recordFailure(this.currentTest);
    await dismissUsers();
    await bench?.stop();
  });

  it('shows where a task runs, opens a shell and its ports there, and gives up a host that is out of reach', async () => {
    const [repo, gate, trace] = [repository(), far.gate(), far.trace()];
    const settings = { 'drover.executors': { box: { ssh: 'box' } } };
    bench = await startWorkbench({ env: far.withPrograms(bareEnvironment()), settings });
    const window = await bench.open(repo);
    const { page } = window;
    const me = user({ repo, env: bench.env, command: builtCommand(), home: bench.env.DROVER_HOME });
    const shows = (text) => window.row(new RegExp(`Build the barn.*${text}`)).waitFor({ timeout: PATIENCE_MS });
    await window.showSidebar();
    await eventually('the setting', async () => (await me.json('config')).executors.box);

    const line = `${trace.add('began')}; ${gate.wait}; touch made`;
    me.start(['run', me.file(JSON.stringify(commands(line, { title: 'Build the barn', executor: 'box' })))]);
    await shows('on box');
    await eventually('its command', () => trace.lines().length === 1);

    await window.command('Drover: Forward Ports');
    await page.locator('.quick-input-list .monaco-list-row', { hasText: 'its DROVER_PORT' }).waitFor();
    await window.screenshot('executor ports');
    await page.keyboard.press('Escape');

    await window.command('Drover: Add Session');
    await window.pick('Shell');
    await page.locator('.panel', { hasText: 'shell: ' }).locator('.xterm:visible').click();
    await page.locator('.panel .xterm-rows', { hasText: 'worktrees' }).waitFor({ timeout: PATIENCE_MS });
    await page.keyboard.type(`${trace.add('$PWD')}; exit\n`);
    await eventually('the shell to answer', () => trace.lines().length === 2);
    assert.match(trace.lines()[1], /\.drover-worker\/.*\/worktrees\//);

    await far.host.cut();
    await shows('box out of reach since');
    await window.row('Build the barn').click();
    const panel = await window.webview('.task');
    await panel.getByText(/box out of reach since/).waitFor();
    await window.screenshot('executor out of reach');
    await window.command('Drover: Give Up Place on Executor');
    await page.getByRole('dialog').getByRole('button', { name: 'Give Up Place' }).click();
    await eventually('it to be given up', async () => !(await me.json('list'))[0].outOfReach);

    await far.host.mend();
    await eventually('its command again', () => trace.lines().length === 3);
    gate.open();
    await shows('1 file');
  });
});

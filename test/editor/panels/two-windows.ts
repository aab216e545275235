import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { held, turn } from '../../support/model';
import { isRunning, processesWith } from '../../support/processes';
import { git, repository } from '../../support/scratch';
import { until } from '../../support/until';

export function twoWindows(day) {
  function extensionHosts() {
    const all = processesWith('cmdline', 'extensionHost');
    return processesWith('environ', day.bench.env.DROVER_HOME).filter((pid) => all.includes(pid));
  }

  it('carry a task on when the hosting window is closed in the middle of it', async () => {
    const thinking = held();
    day.model.requests.length = 0;
    day.model.script = turn(thinking.reply, 'The wall stands.');
    // Until the second window opens, the first is alone, so it must be the host.
    await day.connection.close();
    await day.window.command('Drover: New Task');
    await day.window.page.locator('.quick-input-list', { hasText: 'Permissions' }).waitFor();
    await day.window.enter('Build the wall');
    await until('the turn to begin', () => day.model.requests.length > 0);
    const [host, ...others] = extensionHosts();
    assert.deepEqual([isRunning(host), others], [true, []]);

    const second = await day.bench.open(repository());
    await second.showSidebar();
    assert.equal(await second.row('Build the wall').count(), 0, 'A window starts with its own repositories.');
    await second.command('Drover: Filter Tasks');
    await second.pick('All repositories');
    await second.page.getByRole('button', { name: 'OK', exact: true }).click();
    await second.row('Build the wall').waitFor();

    await day.window.close();
    await until("the first window's extension host to end", () => !isRunning(host));
    thinking.release({ write: { path: 'wall.txt', content: 'stones\n' } });
    await second.row(`Build the wall, ${basename(day.repo)} · 1 file`).click();
    const panel = await second.webview('.task');
    await panel.locator('.standing', { hasText: 'Review' }).waitFor();

    const [branch] = git(day.repo, 'branch', '--list', '--format=%(refname:short)', '*wall*').split('\n');
    assert.equal(git(day.repo, 'show', `${branch}:wall.txt`), 'stones');
    assert.equal(day.model.requests.length, 2, 'The turn was neither repeated nor resumed.');
    // The row shows the file a moment before the task ends, and the panel of a task at work opens with its terminal.
    if ((await panel.locator('.terminal-pane').count()) === 0)
      await panel.getByRole('button', { name: 'Terminal', exact: true }).click();
    await panel.getByRole('combobox', { name: 'Session' }).waitFor();
    assert.equal(await panel.getByRole('combobox', { name: 'Session' }).getByRole('option').count(), 1);
  });
}

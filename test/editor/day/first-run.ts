import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { textOf } from './stage';

export function firstRun(stage) {
  it('welcomes a new user with one action and a walkthrough', async () => {
    const { page, window } = stage;
    const welcome = page.locator('.sidebar .welcome-view');
    await welcome.getByRole('button', { name: 'New Task' }).waitFor();
    assert.equal(await welcome.locator('.monaco-button').count(), 1);
    await welcome.getByText('Take the tour').click();
    await stage.shows(page.locator('.getting-started-step'), 'Leave it for the night');
    await window.webview('h1, h2, h3, p');
    await window.screenshot('day welcome');
  });

  it('shows in Doctor the tools, where state lives, and a key that would change who pays', async () => {
    const { page, window, env } = stage;
    await window.command('Drover: Doctor');
    const lines = page.locator('.editor-instance .view-lines');
    await stage.shows(lines, 'Drover is ready');
    const text = await textOf(lines);
    assert.match(text, /Claude Code ✓ Version [\d.]+.*tested with/);
    assert.match(text, /git ✓ Version 2\./);
    for (const fact of ['node_modules/.bin/claude', 'ANTHROPIC_API_KEY is set', env.DROVER_HOME])
      assert.ok(text.includes(fact), `${fact} in ${text}`);
    await window.screenshot('day doctor');
  });

  it('installs a command line that reaches the same engine, and shares its settings', async () => {
    const { window, env, repo } = stage;
    await window.command('Drover: Install Command Line');
    await window.toast('Installed').waitFor();
    const drover = (...args) =>
      execFileSync(join(env.HOME, '.local/bin/drover'), args, { cwd: repo, env, encoding: 'utf8' });
    assert.deepEqual(JSON.parse(drover('list', '--json')), []);
    assert.equal(JSON.parse(drover('config', '--json')).keepAwake, false);
  });
}

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Stage } from '../editor/day/stage';
import { configured, hook } from '../git/repositories';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { git, repository, scratch, writeFiles } from '../support/scratch';
import { startWorkbench } from '../support/workbench';

describe("the editor, in the user's own kind of repository", function () {
  this.timeout(400_000);
  const stage = new Stage();
  let bench;

  before(async () => {
    const settings = configured({ defaults: { check: { run: 'test -e package.json', repairs: 0 } } });
    stage.repo = repository({ ...settings, 'packages/shop/package.json': '{}' });
    stage.model = await startModel(turn({ write: { path: 'made.txt', content: 'x' } }, 'Done.'));
    bench = await startWorkbench({ env: cliEnvironment(stage.model, { trust: [stage.repo] }) });
    stage.env = bench.env;
  });

  afterEach(function () {
    return bench.recordFailure(this.currentTest);
  });

  after(async () => {
    await bench?.stop();
    await stage.model?.close();
  });

  it("offers the window's package as the task's folder, and takes a message that a hook wants", async () => {
    hook(stage.repo, 'commit-msg', 'grep -q "^feat: " "$1" || { echo "write feat: SUBJECT"; exit 1; }');
    const window = (stage.window = await bench.open(join(stage.repo, 'packages/shop')));
    await window.showSidebar();
    await window.command('Drover: New Task');
    await window.pick('the top of the repository');
    await stage.page.getByText('Folder for the Agent and the Check').waitFor();
    await window.pick('packages/shop');
    await stage.shows(stage.quickRow('Permissions'), 'Permissions');
    await stage.shows(stage.quickRow('Folder'), 'packages/shop');
    await window.screenshot('repositories folder');
    await window.enter('Make a file');

    await window.row('Needs you 1').waitFor();
    await stage.page.keyboard.press('Control+Alt+J');
    const thread = stage.thread('A hook refused the commit message');
    await stage.shows(thread, 'write feat: SUBJECT');
    await window.screenshot('repositories hook');
    await stage.replyIn(thread, 'feat: make a file', 'Answer');
    await window.row(/1 file .*check passed/).waitFor();
    const { branch } = await stage.task('Make a file');
    assert.equal(
      git(stage.repo, 'show', '--format=%s', '--name-only', branch),
      'feat: make a file\n\npackages/shop/made.txt',
    );
    await window.close();
  });

  it("names a bare repository's worktrees, and does not offer to initialise it", async () => {
    const root = scratch('bare');
    git(root, 'clone', '-q', '--bare', repository(), '.bare');
    writeFiles(root, { '.git': 'gitdir: .bare\n' });
    git(root, 'worktree', 'add', '-q', 'trunk');
    const window = (stage.window = await bench.open(root));
    await window.command('Drover: New Task');
    const toast = window.toast('Use one of its worktrees');
    await toast.getByRole('button', { name: 'Open Folder' }).waitFor();
    assert.equal(await toast.getByRole('button', { name: 'Initialize Repository' }).count(), 0);
  });
});

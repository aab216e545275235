import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { until } from '../support/until';

const folder = vscode.workspace.workspaceFolders[0].uri.fsPath;
const run = (name, ...args) => vscode.commands.executeCommand(`drover.${name}`, ...args);

/** Runs a command as a user who presses Enter at each of its pickers. */
async function accepting(name, ...args) {
  let isDone = false;
  void run(name, ...args).then(() => (isDone = true));
  await until(name, () => isDone || vscode.commands.executeCommand('workbench.action.acceptSelectedQuickOpenItem'));
}

/** Writes at the start of the text that Drover has opened, and submits it. */
async function submitText(text) {
  await vscode.window.activeTextEditor.edit((edit) => edit.insert(new vscode.Position(0, 0), text));
  await run('submitDraft');
}

describe("the editor's commands", () => {
  let drover;
  let task;
  const get = () => drover.get({ task });
  const becomes = (what, test) =>
    until(
      async () => `${what}: ${JSON.stringify(await get())}`,
      async () => test(await get()),
    );
  const newest = async () => (await drover.list()).sort((a, b) => b.createdAtMs - a.createdAtMs)[0];

  before(async () => {
    drover = await vscode.extensions.getExtension('drover.drover').activate();
    mkdirSync(join(folder, '.drover'));
    writeFileSync(join(folder, '.drover/config.yaml'), 'scripts: { mark: touch marked }\n');
  });

  it('queue a task about a selection, and change its priority', async () => {
    await run('pauseQueue');
    await vscode.window.showTextDocument(vscode.Uri.file(join(folder, 'README.md')), {
      selection: new vscode.Range(0, 2, 0, 8),
    });
    await run('newTaskFromSelection');
    await submitText('Explain this');
    task = (await newest()).id;
    assert.equal((await get()).spec.steps[0].text, 'Explain this\n\nIn README.md, line 1:\n\n```markdown\nSample\n```');
    await accepting('changePriority', task);
    assert.equal((await get()).priority, 'urgent');
    await run('resumeQueue');
    await becomes('review', ({ state }) => state === 'review');
  });

  it('run a script, and open and end a shell, in its workspace', async () => {
    await accepting('runScript', task);
    await becomes('the script', ({ worktree }) => existsSync(join(worktree, 'marked')));
    // The script's terminal takes the focus when it opens, which closes a picker.
    await until(
      'a shell',
      async () => (await get()).sessions.at(-1).kind === 'shell' || accepting('addSession', task).then(() => false),
    );
    const shell = (await get()).sessions.at(-1);
    assert.deepEqual([shell.kind, vscode.window.terminals.length], ['shell', 2]);
    await run('endSession', task, shell.id);
    await becomes('the end of the shell', ({ sessions }) => sessions.at(-1).exit);
  });

  it('compare a checkpoint', async () => {
    await accepting('compareCheckpoint', task);
    await until('the diff', () => /^Checkpoint \d/.test(vscode.window.tabGroups.activeTabGroup.activeTab?.label));
  });

  it('send a follow-up that is written in an editor, steer respawn, interrupt and finish', async () => {
    await accepting('sendFollowUp', task);
    await submitText('Hold on');
    await becomes('working', ({ state, session }) => state === 'running' && session?.activity === 'working');
    for (const [name, phase] of [
      ['startRespawn', 'watching'],
      ['pauseRespawn', 'paused'],
      ['resumeRespawn', 'watching'],
      ['stopRespawn', 'stopping'],
    ]) {
      await accepting(name, task);
      await becomes(phase, ({ respawn }) => respawn?.phase === phase);
    }
    await run('interrupt', task);
    await becomes('interrupted', ({ reason }) => reason === 'interrupted');
    await run('finish', task);
    await becomes('review', ({ state }) => state === 'review');
  });

  it('mark it done, archive it and bring it back', async () => {
    await run('markDone', task);
    assert.equal((await get()).state, 'done');
    await run('archive', task);
    assert.equal((await get()).shelf, 'archived');
    await run('unarchive', task);
    assert.equal((await get()).shelf, undefined);
    await run('removeTask', task);
    assert.equal((await get()).shelf, 'removed');
    await run('restoreTask', task);
    assert.equal((await get()).shelf, undefined);
  });

  it("start a session in a new workspace, and in a worktree of the user's", async () => {
    await accepting('newSession');
    assert.equal((await newest()).interactive, true);
    execFileSync('git', ['worktree', 'add', '-qb', 'mine', `${folder}-mine`], { cwd: folder });
    await accepting('adoptWorktree');
    task = (await newest()).id;
    await becomes('adopted', ({ branch, worktree }) => branch === 'mine' && worktree === `${folder}-mine`);
    await drover.stopAll();
  });

  it('list what a model finds unclear in a task file', async () => {
    const uri = vscode.Uri.file(join(folder, 'vague.drover.yaml'));
    writeFileSync(uri.fsPath, 'prompt: Make it better\n');
    await run('validateTask', uri);
    assert.deepEqual(
      vscode.languages.getDiagnostics(uri).map(({ message }) => message),
      ['Better in what way?'],
    );
  });
});

import assert from 'node:assert/strict';
import * as vscode from 'vscode';
import { until } from '../support/until';
import './commands.host';

const extension = vscode.extensions.getExtension('drover.drover');
const folder = vscode.workspace.workspaceFolders[0].uri.fsPath;

describe('another extension', () => {
  let drover;
  before(async () => (drover = await extension.activate()));

  const reaches = (task, state) =>
    until(`the task to reach ${state}`, async () => (await drover.get({ task })).state === state);

  it('finds every command of the manifest registered', async () => {
    const registered = await vscode.commands.getCommands();
    const declared = extension.packageJSON.contributes.commands.map(({ command }) => command);
    assert.deepEqual(
      declared.filter((command) => !registered.includes(command)),
      [],
    );
  });

  it('queues a task, answers its question from an event, and lands it', async () => {
    const types = [];
    const subscription = drover.subscribe((event) => {
      if (event.type !== 'session.activity') types.push(event.type);
      if (event.type === 'question.asked') void drover.answer({ question: event.question.id, answer: 'Green' });
    });
    const value = { steps: [{ run: 'echo primed' }, { prompt: 'Paint it' }], check: 'grep -q green colour.txt' };
    const [{ id }] = await drover.submit({ folder, source: { value } });
    await reaches(id, 'review');
    assert.equal((await drover.land({ tasks: [id] }))[0].outcome, 'landed');
    await until('the landing event', () => types.includes('task.landed'));
    subscription.dispose();

    const landed = await vscode.workspace.fs.readFile(vscode.Uri.joinPath(vscode.Uri.file(folder), 'colour.txt'));
    assert.equal(Buffer.from(landed).toString(), 'green\n');
    const ofKind = (kind) => types.filter((type) => type.startsWith(kind)).map((type) => type.split('.')[1]);
    assert.deepEqual(ofKind('task'), ['queued', 'started', 'waiting', 'resumed', 'completed', 'landed']);
    assert.deepEqual(ofKind('step'), ['started', 'completed', 'started', 'completed']);
  });

  it("runs the editor's commands with a task's id", async () => {
    const [{ id }] = await drover.submit({ folder, source: { value: { steps: [{ run: 'exit 3' }] } }, draft: true });
    await vscode.commands.executeCommand('drover.enqueue', id);
    await reaches(id, 'failed');
    await vscode.commands.executeCommand('drover.retry', id);
    await until('a second attempt', async () => (await drover.get({ task: id })).attempts === 2);
  });

  it('gets a code and the place of each fault in a bad task', async () => {
    const error = await drover
      .submit({ folder, source: { name: 'a.yaml', text: 'prompt: Hi\ntimeout: 30' } })
      .catch((error) => error);
    assert.deepEqual(
      [error.code, error.data.problems.map(({ line, field }) => [line, field])],
      ['invalid_task', [[2, 'timeout']]],
    );
  });

  it("sees the user's settings reach the engine, past a bad one, and leave the others alone", async () => {
    const set = (key, value) =>
      vscode.workspace.getConfiguration('drover').update(key, value, vscode.ConfigurationTarget.Global);
    const becomes = (key, value) =>
      until(`${key} to be ${value}`, async () => (await drover.settings())[key] === value);
    await drover.configure({ settings: { logDays: 3 } });
    await set('concurrency', -1);
    await set('dailyBudget', 7);
    await becomes('dailyBudget', 7);
    await set('dailyBudget', undefined);
    await becomes('dailyBudget', 0);
    const { concurrency, logDays } = await drover.settings();
    assert.deepEqual({ concurrency, logDays }, { concurrency: 4, logDays: 3 });
  });
});

describe('a window that is about to close', () => {
  it('has work pending, and drover.serveAfterClose on', async () => {
    const drover = await extension.activate();
    await vscode.workspace
      .getConfiguration('drover')
      .update('serveAfterClose', true, vscode.ConfigurationTarget.Global);
    const steps = [{ run: 'until [ -e "$DROVER_CHECKOUT/.git/closed" ]; do sleep 0.1; done' }, { run: 'true' }];
    // The test's editor ends every session as it stops.
    const value = { title: 'Left behind', steps, retry: { attempts: 2, delay: '1s' } };
    const [task] = await drover.submit({ folder, source: { value } });
    await until('its first step', async () => (await drover.get({ task: task.id })).session);
  });
});

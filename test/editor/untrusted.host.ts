import assert from 'node:assert/strict';
import * as vscode from 'vscode';

describe('in Restricted Mode', () => {
  let drover;
  before(async () => {
    assert.equal(vscode.workspace.isTrusted, false);
    drover = await vscode.extensions.getExtension('drover.drover').activate();
  });

  it('calls that would start something are refused, with the way out', async () => {
    const folder = vscode.workspace.workspaceFolders[0].uri.fsPath;
    const refusal = { code: 'untrusted_workspace', message: /Trust the workspace/ };
    await assert.rejects(drover.submit({ folder, source: { value: { steps: [{ run: 'touch ran' }] } } }), refusal);
    for (const name of [
      'newSession',
      'addSession',
      'retry',
      'runNow',
      'send',
      'answer',
      'type',
      'land',
      'elaborate',
      'configure',
    ])
      await assert.rejects(drover[name]({}), refusal);
    assert.deepEqual(await drover.list(), []);
  });

  it('the window does not start queued tasks', async () => {
    assert.equal((await drover.queue()).dispatching, false);
  });
});

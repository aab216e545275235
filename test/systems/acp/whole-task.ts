import assert from 'node:assert/strict';
import { conversationOf, linesOf } from '../../support/conversation';
import { turn } from '../../support/model';
import { git } from '../../support/scratch';
import { until } from '../../support/until';

/** A real agent's first start unpacks itself, on cores that other suites share. */
const PATIENCE_MS = 200_000;

export const script = turn(
  { write: { path: 'dog.txt', content: 'Kelpie\n' } },
  { shell: 'cp dog.txt copy.txt' },
  'Chose a dog.',
);

/** Takes a task that follows `script` through its permission and a new engine to review, and then resumes it. */
export async function wholeTask(drover, fields) {
  const id = await drover.add({ prompt: 'Choose a dog', permissions: 'edits', ...fields });
  await drover.reach(id, ({ reason }) => reason === 'question', PATIENCE_MS);
  await drover.restart();
  assert.equal((await drover.answer(id, 'Allow')).detail.text, 'cp dog.txt copy.txt');
  const task = await drover.reach(id, 'review', PATIENCE_MS);
  assert.deepEqual([task.summary, task.blockedHosts], ['Chose a dog.', undefined]);
  assert.equal(task.diff?.files, 2, await drover.describe(id));
  assert.equal(git(drover.repo, 'show', `${task.branch}:copy.txt`), 'Kelpie');

  await drover.api.endSession({ session: task.sessions[0].id });
  await until('its end', async () => (await drover.get(id)).sessions[0].exit);
  drover.model.script = ({ history }) => (history.includes('Chose a dog.') ? 'I remember.' : 'I forget.');
  await drover.api.send({ task: id, text: 'Do you remember?' });
  const isBack = ({ state, summary }) => state === 'review' && summary !== task.summary;
  const { summary, sessions } = await drover.reach(id, isBack, PATIENCE_MS);
  assert.deepEqual([summary, sessions.length], ['I remember.', 2]);
  assert.deepEqual(
    linesOf(await conversationOf(drover.api, id)).filter((line) => /^(reply|tool)/.test(line)),
    ['tool: Edit dog.txt', 'tool: Run cp dog.txt copy.txt', 'reply: Chose a dog.', 'reply: I remember.'],
  );
  assert.match((await drover.api.output({ session: sessions[0].id })).text, /^\* Run cp dog\.txt copy\.txt$/m);
}

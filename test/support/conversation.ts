import { ConversationCopy } from '../../src/core/conversation/view';
import { openTaskFiles } from '../../src/store/task-files';
import { quiet } from './logger';

/** A task's whole conversation, oldest first, without the detector's evidence. */
export async function conversationOf(api, task) {
  const copy = new ConversationCopy();
  for (let news; news?.more !== false;) copy.take((news = await api.conversation({ task, after: news?.cursor })));
  return copy.entries().filter(({ evidence }) => !evidence);
}

/** A line for each entry but the changes of state. */
export const linesOf = (entries) =>
  entries
    .filter(({ kind }) => kind !== 'state' && kind !== 'step')
    .map(({ kind, text, question }) => `${kind}: ${text}${question?.answer ? ` → ${question.answer}` : ''}`);

function pieceOfWork(number) {
  const file = `src/field-${number}.js`;
  const tests = Array.from({ length: 30 }, (_, test) => `ok ${test + 1} - the fence holds at post ${test + 1}`);
  const todos = ['Walk the fence', 'Count the flock', 'Mend the gate'];
  const statuses = ['completed', 'in_progress', 'pending'];
  const diff = [' export function count(flock) {', '-  return flock.size;', '+  return flock.length;', ' }'].join('\n');
  return [
    {
      kind: 'thought',
      text: `The count of field ${number} is off by one, so the fault is probably in how it is read.`,
    },
    { kind: 'reply', text: `I will look at **field ${number}** next, starting from \`count()\`.` },
    { kind: 'tool', status: 'done', text: `Read ${file}`, output: diff.repeat(12) },
    { kind: 'tool', status: 'failed', text: 'Run npm test', output: `not ok 1 - expected ${number}, got undefined` },
    { kind: 'tool', status: 'done', text: `Edit ${file}`, edits: [{ path: file, diff, line: 2 }] },
    { kind: 'tool', status: 'done', text: 'Run npm test', output: [...tests, `tally-${number}-done`].join('\n') },
    { kind: 'tool', status: 'done', text: 'Grep flock.size', output: '' },
    { kind: 'todos', todos: todos.map((text, index) => ({ text, status: statuses[index] })) },
    { kind: 'tool', status: 'done', text: 'Run git status --short', output: ` M ${file}` },
    {
      kind: 'reply',
      text: `Field ${number} is mended:\n\n- a flock is an *array*, not a set\n- all 30 tests pass\n\n\`\`\`js\ncount([dolly, shaun]); // 2\n\`\`\``,
    },
  ];
}

/** Gives a stored task this many entries of a night's work, a second apart, up to `untilMs`. No engine may be reading it. */
export async function storeLongConversation(home, { task, session, amount, untilMs }) {
  const files = await openTaskFiles({ home, logger: quiet, report: console.error });
  const entries = Array.from({ length: amount / 10 }, (_, index) => pieceOfWork(index + 1)).flat();
  const stamp = (index) => ({ id: `night-${index}`, session, atMs: untilMs - (amount - index) * 1000 });
  files.appendConversation(
    task,
    entries.map((entry, index) => ({ ...entry, ...stamp(index) })),
  );
  await files.close();
}

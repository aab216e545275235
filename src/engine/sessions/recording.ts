import { sep } from 'node:path';
import { fitToKeep, type AgentEntry, type KeptEntry } from '../../core/conversation/entries';
import { headline, type Question } from '../../core/question/question';
import type { Reading } from '../../core/session/reading';
import type { Session } from '../../core/session/session';
import { conversationOf, type Task } from '../../core/task/task';
import { grown, noUsage, priced, priceOf } from '../../core/task/usage';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Update } from '../ports/agents';
import type { Questions } from '../questions/questions';
import { merged, type Change } from '../state/change';
import { spending } from '../state/spending';
import type { State } from '../state/state';
import { sessionChange } from './task-sessions';

/** An update from an agent, of which only the reading is sure to be there. */
export type Observation = Partial<Update> & Pick<Update, 'reading'>;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'settings'> {
  readonly questions: Questions;
}

/** All that follows from an update of an agent session, as one transaction with the bookmark that marks it as read. */
export function recording(parts: Parts, row: Session, { reading, bookmark, notes }: Observation): Change {
  const { clock, tasks, values, settings, questions } = parts;
  const task = tasks.get(row.task);
  const { activity, evidence, screenOnly, doing, contextPercent, exit, conversation } = reading;
  const usage = priced(reading.usage, priceOf(settings().prices, reading.usage.model, row.model, row.label));
  const total = grown(task.usage, row.usage ?? noUsage, usage);
  const spentUsd = (total.costUsd ?? 0) - (task.usage.costUsd ?? 0);
  const onTimeline =
    activity !== row.activity && task.status.state === 'running' && conversationOf(task)?.session === row.id;

  return merged(
    sessionChange(
      row,
      {
        ...{ activity, evidence, screenOnly, doing, contextPercent, exit, conversation, usage },
        ...(exit ? { lastReading: reading, bookmark: undefined } : bookmark && { bookmark }),
      },
      clock.now(),
    ),
    JSON.stringify(total) === JSON.stringify(task.usage) ? {} : { task: { usage: total } },
    spending(values, clock.now(), row.label, spentUsd),
    { notes: notes?.map((note) => ({ ...note, session: row.id })) },
    onTimeline && !exit ? { notes: [{ kind: 'activity', text: evidence, lane: activity, session: row.id }] } : {},
    conversationChange(task, row, reading),
    ...questionChanges(questions, task, row, reading),
  );
}

/** A session's entries as they are kept. Paths become relative, so that they still lead somewhere once the work has landed. */
export function toKeep(
  { workspace }: Task,
  session: string,
  entries: readonly AgentEntry[],
  mask: (text: string) => string,
): KeptEntry[] {
  const { worktree } = mainWorktreeOf(workspace);
  const short = (text: string) => (worktree ? text.replaceAll(worktree + sep, '') : text);
  const shortened = (entry: AgentEntry): AgentEntry =>
    entry.kind === 'tool'
      ? {
          ...entry,
          text: entry.text && short(entry.text),
          edits: entry.edits?.map((edit) => ({ ...edit, path: short(edit.path) })),
        }
      : entry;
  return entries.map((entry) => ({ ...fitToKeep(shortened(entry), mask), id: `${session}-${entry.id}`, session }));
}

function conversationChange({ progress }: Task, row: Session, { conversation: id }: Reading): Change {
  if (!progress || id === row.conversation) return {};
  const conversations = progress.conversations.map((each) => (each.session === row.id ? { ...each, id } : each));
  return { task: { progress: { ...progress, conversations } } };
}

/** Makes the stored questions match what the session asks. */
function questionChanges(questions: Questions, task: Task, row: Session, reading: Reading): Change[] {
  const { exit, activity, asks, lastEdited } = reading;
  const quiet = asks.length === 0 && activity === row.activity && !exit;
  if (quiet && questions.openFor(task.id).length === 0) return [];

  // A task's question outlives a session that was stopped or killed: the answer goes to the resumed agent.
  const outlives = row.owner === 'task' && exit && (exit.cause !== 'exited' || !!exit.signal);
  const asked = exit && !outlives ? [] : asks;
  const all = questions.of(task.id);
  const own = all.filter(({ session }) => session === row.id);
  const gone = outlives ? [] : own.filter(({ key }) => !asked.some((ask) => ask.key === key));
  const lapsed = all.filter(({ lapses }) => lapses?.session === row.id && lapses.activity !== activity && !exit);
  const isOpen = ({ state }: Question) => state === 'open';
  const withdrawn = [...gone, ...lapsed].filter(isOpen);
  const fresh = asked.filter((ask) => !own.some(({ key }) => key === ask.key));
  const taken = gone.filter(({ state, delivery }) => state === 'answered' && !delivery);

  return [
    questions.withdrawal(withdrawn),
    { notes: withdrawn.map((each) => ({ kind: 'answer', text: `No longer asked: ${headline(each)}` })) },
    { questions: taken.map((question) => ({ ...question, delivery: 'taken' })) },
    ...fresh.map((ask) => {
      const location = ask.location ?? (lastEdited && ask.kind === 'question' ? { file: lastEdited } : undefined);
      return questions.opening(task, { ...ask, location, session: row.id, fromAgent: true });
    }),
  ];
}

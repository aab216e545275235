import { dayOf, HOUR_MS } from '../../base/time';
import { headline } from '../../core/question/question';
import {
  laneOf,
  nextActionOf,
  noteOf,
  outcomeOf,
  outcomes,
  type Report,
  type ReportedTask,
  type Spend,
} from '../../core/report/report';
import type { Task } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import type { Questions } from '../questions/questions';
import type { Rescans } from '../review/rescans';
import type { TaskSessions } from '../sessions/task-sessions';
import { spentOn } from '../state/spending';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

/** More than anyone reads, and few enough that reading their timelines is quick. */
const MOST_TASKS = 200;
/** About a night of one agent's tool calls. */
const TIMELINE_ENTRIES = 20_000;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'taskFiles'> {
  readonly questions: Questions;
  readonly sessions: TaskSessions;
  readonly repositories: Repositories;
  readonly rescans: Rescans;
  readonly views: Views;
}

export async function buildReport(
  parts: Parts,
  { folders, hours }: { folders?: readonly string[]; hours: number },
): Promise<Report> {
  const { clock, tasks, taskFiles, repositories, rescans, views } = parts;
  const repos = await repositories.rootsOf(folders);
  await rescans.beforeShowing(
    tasks.query({ repos, states: ['review', 'failed', 'queued', 'waiting'], shelves: ['none'] }),
  );
  const toMs = clock.now();
  const fromMs = toMs - hours * HOUR_MS;
  const states = ['queued', 'running', 'waiting', 'review'] as const;
  const unfinished = tasks.query({ repos, states, shelves: ['none'] });
  const finished = tasks.query({ repos, states: ['done', 'failed', 'cancelled'], sinceMs: fromMs });
  const kept = finished.filter(({ shelf, review }) => shelf !== 'removed' || review.landed);
  const rank = (view: TaskView) => outcomes.indexOf(outcomeOf(view));
  const listed = views.tasks([...unfinished, ...kept]).sort((a, b) => rank(a) - rank(b));
  const questions = parts.questions.open();

  // One at a time, so that the editor stays responsive between timelines.
  const reported: ReportedTask[] = [];
  for (const view of listed.slice(0, MOST_TASKS)) {
    const started = view.attempts > 0 && (view.state !== 'review' || view.stateSinceMs > fromMs);
    const question = questions.find(({ task }) => task === view.id);
    reported.push({
      ...view,
      outcome: outcomeOf(view),
      note: noteOf(view, question && headline(question)),
      assumptions: tasks.get(view.id).assumptions,
      next: nextActionOf(view),
      lane: started ? laneOf(await taskFiles.readTimeline(view.id, TIMELINE_ENTRIES), fromMs, toMs) : [],
    });
  }
  return {
    fromMs,
    toMs,
    tasks: reported,
    omitted: listed.length - reported.length,
    spend: spendBetween(parts, fromMs, toMs),
  };
}

function spendBetween({ tasks, values, sessions }: Parts, fromMs: number, toMs: number): Spend[] {
  // Half a day at a time, so that a day shortened by a change of clocks is not stepped over.
  const days = new Set([dayOf(toMs)]);
  for (let atMs = fromMs; atMs < toMs; atMs += 12 * HOUR_MS) days.add(dayOf(atMs));

  const rows = new Map<string, Spend>();
  function add(day: string, agent: string, change: (row: Spend) => Partial<Spend>): void {
    const row = rows.get(`${day} ${agent}`) ?? { day, agent, unpricedTokens: 0 };
    if (days.has(day)) rows.set(`${day} ${agent}`, { ...row, ...change(row) });
  }

  for (const day of days) {
    for (const [agent, costUsd] of Object.entries(spentOn(values, day))) add(day, agent, () => ({ costUsd }));
  }
  const recent = tasks.query({ sinceMs: fromMs - 24 * HOUR_MS });
  for (const task of new Map([...recent, ...tasks.active()].map((each) => [each.id, each])).values()) {
    for (const { agent, day, tokens } of unpriced(sessions, task)) {
      add(day, agent, (row) => ({ unpricedTokens: row.unpricedTokens + tokens }));
    }
  }
  return [...rows.values()].sort((a, b) => a.day.localeCompare(b.day) || a.agent.localeCompare(b.agent));
}

/** What a task's sessions used that has no cost on record, each counted on the day that it began. */
function unpriced(sessions: TaskSessions, task: Task): { agent: string; day: string; tokens: number }[] {
  if (task.usage.inputTokens + task.usage.outputTokens === 0 || task.usage.costBasis === 'priced') return [];
  return sessions.of(task.id).flatMap(({ label, startedAtMs, usage }) => {
    const tokens = usage && usage.costUsd === undefined ? usage.inputTokens + usage.outputTokens : 0;
    return tokens > 0 ? [{ agent: label, day: dayOf(startedAtMs), tokens }] : [];
  });
}

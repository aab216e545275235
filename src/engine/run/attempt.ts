import { count, paragraphs, tail } from '../../base/text';
import { isRespawning } from '../../core/respawn/state';
import { commitMessage, type CheckResult } from '../../core/review/review';
import { isInteractive } from '../../core/task/task';
import { isBusy, quitByUser } from '../../core/turn/decisions';
import { repairPrompt } from '../../core/turn/prompts';
import { driveRespawn } from '../respawn/respawn';
import { Failure, Suspension } from '../state/halts';
import type { Run } from '../state/run';
import { takeTurn, type TurnRequest } from '../turn/turns';
import { runCheck } from '../workspace/checks';
import { prepare } from './prepare';
import { runStep } from './steps';

/** Takes a task from wherever its progress stands to review. Starting, resuming and retrying are all this. */
export async function runAttempt(run: Run): Promise<void> {
  if (!run.progress.prepared) await prepare(run);
  for (let step; (step = run.task.spec.steps[run.progress.results.length]);) await runStep(run, step);
  failIfStepFailed(run);
  if (isRespawning(run.task.respawn)) await driveRespawn(run);
  if (isInteractive(run.task)) await attendUser(run);

  for (;;) {
    await takeFurtherTurns(run);
    if (!run.progress.checking) await commitWork(run);
    const check = await runCheck(run);
    if (check?.outcome === 'failed' && !run.progress.finishing) await repair(run, check);
    else if (run.task.followUps.length === 0) return finish(run);
  }
}

function failIfStepFailed({ task: { spec }, progress }: Run): void {
  const failed = progress.results.find(({ outcome }) => outcome === 'failed');
  if (!failed || (spec.check && spec.continueOnFailure)) return;
  const { index, name, exitCode, output } = failed;
  const heading = spec.steps.length > 1 || failed.kind !== 'prompt';
  const code = exitCode ? ` with exit code ${exitCode}` : '';
  throw new Failure('error', paragraphs(heading && `Step ${index + 1} (${name}) failed${code}.`, output));
}

/** An interactive task rests between the user's turns, until they finish it or leave its agent. */
async function attendUser(run: Run): Promise<void> {
  const reading = () => run.parts.live.readingOf(run.task);
  if (!run.progress.turn && (!reading() || isBusy(reading()))) await furtherTurn(run, { input: { kind: 'watch' } });
  await takeFurtherTurns(run);
  if (!run.progress.finishing && !quitByUser(reading())) throw new Suspension({ state: 'waiting', reason: 'idle' });
}

/** Turns that belong to no step: follow-ups, repairs, and what the user began in the terminal. */
async function takeFurtherTurns(run: Run): Promise<void> {
  while (!run.progress.checking && (run.progress.turn || run.task.followUps.length > 0)) {
    const [text = '', ...followUps] = run.task.followUps;
    await furtherTurn(run, { input: { kind: 'prompt', text }, followUp: text, also: { task: { followUps } } });
  }
}

/** Carries on the turn at hand if there is one. Only otherwise does `request` begin one. */
async function furtherTurn(run: Run, request: Omit<TurnRequest, 'key'>): Promise<void> {
  const key = run.progress.turn?.key ?? run.nextKey('turn').key;
  const end = await takeTurn(run, {
    ...request,
    key,
    also: { ...request.also, status: { state: 'running', phase: 'step' } },
  });
  if (end.outcome === 'failed' && !isInteractive(run.task)) throw new Failure('error', end.message);
  await run.commit({ turn: undefined });
}

export function commitWork({ id, task, parts, signal }: Run): Promise<string> {
  const byAgent = task.progress?.conversations.length ? task.summary : undefined;
  return parts.workspaces.commit(id, commitMessage(task.spec.title, byAgent), signal);
}

async function repair(run: Run, { output }: CheckResult): Promise<void> {
  const { task, progress } = run;
  const { command = '', repairs: allowed = 0 } = task.spec.check ?? {};
  if (progress.conversations.length === 0 || progress.repairs >= allowed) {
    const after = progress.repairs > 0 ? ` after ${count(progress.repairs, 'repair')}` : '';
    throw new Failure('check', paragraphs(`The check failed${after}: ${command}`, tail(output, 4000)));
  }
  const repairs = progress.repairs + 1;
  const text = `Sent the check's failure to the agent (repair ${repairs} of ${allowed})`;
  await run.commit({ repairs }, { notes: [{ kind: 'decision', text }] });
  await furtherTurn(run, { input: { kind: 'prompt', text: repairPrompt(command, output) } });
}

function finish(run: Run): Promise<void> {
  const toRead = run.progress.conversations.length > 0 || !!run.task.review.diff?.files;
  // If it comes back from review, its workspace is checked again and it has all its repairs again.
  return run.commit(
    { prepared: false, repairs: 0, finishing: false },
    { status: { state: toRead ? 'review' : 'done' } },
  );
}

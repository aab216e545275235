import { paragraphs, tail } from '../../base/text';
import { choose, chosen } from '../../core/question/answers';
import type { CheckResult } from '../../core/review/review';
import { couldNotRun } from '../../core/session/exit';
import { Failure } from '../state/halts';
import type { Run } from '../state/run';
import { timedOut } from '../turn/follow-turn';

const MAX_OUTPUT_CHARS = 8000;

const TRY_AGAIN = 'Run it again';
const SKIP = 'Finish without the check';
const FAIL = 'Fail the task';

/**
 * The check's result for the tree at the latest checkpoint. A pass on that same tree is not run again. `undefined`
 * means that there is no check, or that the user chose to do without one that cannot run.
 */
export async function runCheck(run: Run): Promise<CheckResult | undefined> {
  const command = run.task.spec.check?.command;
  if (command === undefined) return undefined;
  const { check: known, tree: current = '' } = run.task.review;
  if (known?.outcome === 'passed' && known.tree === current) return known;

  for (;;) {
    const { key, tree } = run.progress.checking ?? (await beginCheck(run, current));
    const { ok, exit, output, session } = await run.command({ key, kind: 'check', command, cwd: run.folder });
    if (exit.cause === 'deadline') throw timedOut(run.task.spec.timeoutMs ?? 0);
    const choice = couldNotRun(exit) ? await askAboutCheck(run, key, command, output) : undefined;
    if (choice === FAIL) throw new Failure('check', paragraphs(`The check could not run: ${command}`, output));
    // A check that was cut off says nothing, and unlike a step it is safe to run again.
    if (choice !== undefined || exit.cause === 'lost') {
      await run.commit({ checking: undefined });
      if (choice === SKIP) return undefined;
      continue;
    }

    const outcome = ok ? 'passed' : 'failed';
    const check: CheckResult = { outcome, tree, session, output: tail(output, MAX_OUTPUT_CHARS), atMs: Date.now() };
    const notes = [{ kind: 'check', text: `The check ${outcome}: ${command}`, detail: check.output, session } as const];
    await run.commit({ checking: undefined }, { task: { review: { ...run.task.review, check } }, notes });
    return check;
  }
}

async function beginCheck(run: Run, tree: string) {
  await run.untilDispatching();
  const { key, serial } = run.nextKey('check');
  await run.commit({ serial, checking: { key, tree } }, { status: { state: 'running', phase: 'checking' } });
  return { key, tree };
}

/** An agent cannot be trusted to mend this: it would sooner make a command of that name than install the real one. */
async function askAboutCheck(run: Run, key: string, command: string, output: string): Promise<string> {
  const text = `The check could not run: ${command}`;
  const detail = { format: 'text', text: tail(output, MAX_OUTPUT_CHARS) } as const;
  const parts = [choose(text, [TRY_AGAIN, SKIP, FAIL])];
  return chosen(await run.parts.questions.ask(run.id, { key, kind: 'question', text, detail, parts })) ?? TRY_AGAIN;
}

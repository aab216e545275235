import { randomUUID } from 'node:crypto';
import { Scope, scoped } from '../base/scope';
import type { Choice, QuestionView } from '../core/question/question';
import type { PreflightProgress, PreflightResult } from '../core/report/preflight';
import type { Api } from './api';

interface Watcher {
  /** Told of each change, in order. */
  readonly show: (progress: PreflightProgress) => void;
  /** Puts an agent's dialog to the user. No answer cancels the pre-flight. `gone` aborts if it is no longer asked. */
  readonly ask?: (question: QuestionView, gone: AbortSignal) => Promise<readonly Choice[] | undefined>;
}

/** Runs a pre-flight for a client that shows its progress. */
export function followPreflight(
  api: Api,
  request: Pick<Parameters<Api['preflight']>[0], 'folder' | 'source'>,
  { show, ask }: Watcher,
  parent: AbortSignal,
): Promise<PreflightResult> {
  const key = randomUUID();
  return scoped(parent, (scope) => {
    async function putToUser(question: QuestionView, gone: AbortSignal): Promise<void> {
      const choices = await ask?.(question, gone);
      if (gone.aborted) return;
      if (!choices) return scope.end();
      await api.answer({
        question: question.id,
        answer: choices.map(({ labels, text }) => ({ labels: [...labels], text })),
      });
    }

    async function watch(): Promise<never> {
      let asking: { id: string; scope: Scope } | undefined;
      for (let after; ;) {
        const progress = await api.preflightProgress({ of: key, after }, scope.signal);
        const { question, serial } = progress;
        after = serial;
        show(progress);
        if (question?.id === asking?.id) continue;
        asking?.scope.end();
        asking = question && { id: question.id, scope: new Scope(scope.signal) };
        // A dialog that was closed meanwhile needs no answer.
        if (question && asking) putToUser(question, asking.scope.signal).catch(() => undefined);
      }
    }

    const running = api.preflight({ ...request, key, attended: ask !== undefined }, scope.signal);
    // The pre-flight's own call tells of any fault.
    watch().catch(() => undefined);
    return running;
  });
}

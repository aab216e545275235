import {
  ALLOW,
  ALLOW_FOR_TASK,
  ALLOW_IN_REPOSITORY,
  APPROVE,
  answerText,
  chosen,
  questionView,
  withChoices,
} from '../../core/question/answers';
import { covers, grantFor } from '../../core/question/grants';
import type { Answer, Ask, Question, ToolUse } from '../../core/question/question';
import type { Settings } from '../../core/settings';
import { conversationOf, type Task } from '../../core/task/task';
import type { Change } from '../state/change';
import { Suspension } from '../state/halts';
import { derivedId } from '../state/ids';
import type { Ledger } from '../state/ledger';

/** A question, and who puts it. */
export type Asking = Ask &
  Pick<Question, 'session' | 'step' | 'lapses'> & {
    /** An agent will get the answer, so it can be told to decide for itself. */
    readonly fromAgent?: boolean;
  };

const grantsKey = (task: Task): string => `grants:${task.workspace.repos[0]?.path ?? ''}`;

/** Opens, answers and withdraws questions. Who asked picks the answer up from the store. */
export class Questions {
  constructor(
    private readonly ledger: Ledger,
    private readonly settings: () => Settings,
  ) {}

  idOf(task: Task, { session, key }: Pick<Asking, 'session' | 'key'>): string {
    return derivedId([task.id, session ?? task.attempts, key], 8);
  }

  openFor(task: string): Question[] {
    return this.ledger.store.questions('open').filter((question) => question.task === task);
  }

  /** What the user has told the task's agents, for one that has no memory of it. */
  usersAnswers(task: string): { question: string; answer: string }[] {
    return this.ledger.store
      .questions({ task })
      .filter(({ kind, answer }) => kind === 'question' && answer?.by === 'user')
      .map((question) => ({ question: question.text, answer: answerText(question) }));
  }

  /**
   * Returns the question with this key once it is no longer open. Until then it throws a `Suspension`, having asked
   * if need be. Keys are scoped to the attempt.
   */
  async ask(taskId: string, asking: Asking): Promise<Question> {
    const task = this.ledger.task(taskId);
    const stored = this.ledger.store.question(this.idOf(task, asking));
    if (stored && stored.state !== 'open') return stored;
    if (!stored) await this.ledger.commit(taskId, this.opening(task, asking));
    throw new Suspension({ state: 'waiting', reason: 'question' });
  }

  /** The change that asks a question, or answers it at once where the user has already said. */
  opening(task: Task, { fromAgent = false, ...ask }: Asking): Change {
    const askedAtMs = Date.now();
    const asked: Question = {
      ...withChoices(ask),
      id: this.idOf(task, ask),
      task: task.id,
      attempt: task.attempts,
      askedAtMs,
      state: 'open',
    };
    const known = this.#knownAnswer(task, asked);
    if (known) {
      const answer: Answer = { by: 'rule', choices: known.choices, atMs: askedAtMs };
      return {
        questions: [{ ...asked, state: 'answered', answer }, ...known.uses],
        notes: [{ kind: 'decision', text: `${known.reason}: ${ask.text}`, detail: ask.detail?.text }],
      };
    }
    const question = { ...asked, deadline: this.#deadline(task, asked, fromAgent) };
    return {
      questions: [question],
      events: [{ type: 'question.asked', question: questionView(question, task.spec.title) }],
      notes: [{ kind: ask.kind === 'plan' ? 'plan' : 'question', text: ask.text, detail: ask.detail?.text }],
    };
  }

  withdrawal(questions: readonly Question[]): Required<Pick<Change, 'questions' | 'events'>> {
    return {
      questions: questions.map((question) => ({ ...question, state: 'withdrawn' })),
      events: questions.map(({ id }) => ({ type: 'question.withdrawn', question: id })),
    };
  }

  /** Stores an answer to an open question, with what else `also` changes. A standing permission answers its like. */
  async answer(
    open: Question,
    answer: Omit<Answer, 'atMs'>,
    also: Pick<Change, 'task' | 'notes' | 'key'> = {},
  ): Promise<void> {
    const task = this.ledger.task(open.task);
    const question: Question = { ...open, state: 'answered', answer: { ...answer, atMs: Date.now() } };
    const label = chosen(question);
    const grant = question.kind === 'permission' ? this.#grantFor(task, question) : undefined;
    const planApproved =
      question.kind === 'plan' && label === APPROVE && question.session === conversationOf(task)?.session;
    const text = answerText(question);

    const saved = this.ledger.commit(task.id, {
      questions: [question],
      events: [{ type: 'question.answered', question: question.id, by: answer.by, answer: text }],
      key: also.key,
      notes: also.notes ?? [{ kind: 'answer', text, detail: text }],
      task: {
        ...(grant && label === ALLOW_FOR_TASK && { grants: [...task.grants, grant] }),
        ...(planApproved && task.progress && { progress: { ...task.progress, planApproved } }),
        ...also.task,
      },
      values: grant && label === ALLOW_IN_REPOSITORY ? { [grantsKey(task)]: [...this.#repoGrants(task), grant] } : {},
    });
    const standing = label === ALLOW_FOR_TASK || label === ALLOW_IN_REPOSITORY;
    await Promise.all([saved, ...(standing ? this.#allowCovered() : [])]);
  }

  /** Asks again, after an answer that could not be delivered. */
  async reopen(answered: Question, why: string): Promise<void> {
    const question: Question = { ...answered, state: 'open', answer: undefined, deadline: undefined };
    await this.ledger.commit(question.task, {
      questions: [question],
      events: [
        { type: 'question.asked', question: questionView(question, this.ledger.task(question.task).spec.title) },
      ],
      notes: [{ kind: 'warning', text: why }],
    });
  }

  #allowCovered(): Promise<void>[] {
    const covered = this.ledger.store
      .questions('open')
      .filter((open) => this.#isGranted(this.ledger.task(open.task), open));
    return covered.map((open) =>
      this.answer(
        open,
        { by: 'rule', choices: [{ labels: [ALLOW] }] },
        { notes: [{ kind: 'decision', text: `Allowed by your standing permission: ${open.text}` }] },
      ),
    );
  }

  #knownAnswer(task: Task, question: Question) {
    if (this.#isGranted(task, question)) {
      return { choices: [{ labels: [ALLOW] }], reason: 'Allowed by your standing permission', uses: [] };
    }
    if (question.session === undefined) return undefined;
    // The user answered this while its agent was stopped, and now the resumed agent asks the very same thing.
    const earlier = this.ledger.store
      .questions({ task: task.id })
      .find((each) => each.delivery === 'told' && each.attempt === task.attempts && isSameAsk(each, question));
    if (!earlier?.answer) return undefined;
    const uses = [{ ...earlier, delivery: 'taken' } as const];
    return { choices: earlier.answer.choices, reason: 'Answered as you did before the agent was resumed', uses };
  }

  #isGranted(task: Task, question: Question): boolean {
    return (
      question.kind === 'permission' &&
      covers([...task.grants, ...this.#repoGrants(task)], this.#grantFor(task, question))
    );
  }

  #grantFor(task: Task, { tool }: Question): ToolUse | undefined {
    return grantFor(
      tool,
      task.workspace.inventory.flatMap(({ worktree }) => worktree ?? []),
    );
  }

  #repoGrants(task: Task): readonly ToolUse[] {
    return (this.ledger.store.value(grantsKey(task)) ?? []) as ToolUse[];
  }

  #deadline({ spec, progress }: Task, question: Question, fromAgent: boolean): Question['deadline'] {
    const { kind, askedAtMs, session, step } = question;
    if (session !== undefined && session !== progress?.turn?.session) return undefined;
    if (kind === 'plan' && spec.plans === 'accept' && !progress?.turn?.housekeeping) {
      return { atMs: askedAtMs + this.settings().planDelaySeconds * 1000, then: 'accept' };
    }
    if (!spec.questions || spec.questions.then === 'wait') return undefined;
    const { afterMs, then } = spec.questions;
    // A start-up dialog, or a question of Drover's own, has no safe answer but to give up.
    const answerable = kind !== 'dialog' && (fromAgent || (step && then !== 'decide'));
    return answerable || then === 'fail' ? { atMs: askedAtMs + afterMs, then } : undefined;
  }
}

const isSameAsk = (one: Ask, other: Ask): boolean =>
  JSON.stringify([one.kind, one.text, one.detail, one.parts, one.tool]) ===
  JSON.stringify([other.kind, other.text, other.detail, other.parts, other.tool]);

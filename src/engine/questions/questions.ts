import {
  ALLOW,
  ALLOW_FOR_TASK,
  ALLOW_IN_REPOSITORY,
  answerText,
  APPROVE,
  chosen,
  questionView,
  withChoices,
} from '../../core/question/answers';
import { covers, grantFor, type Answer, type Ask, type Question, type ToolUse } from '../../core/question/question';
import { conversationOf, type Task } from '../../core/task/task';
import type { Store } from '../ports/store';
import type { Change } from '../state/change';
import { derivedId } from '../state/ids';
import { Suspension } from '../state/run';
import type { State } from '../state/state';
import { stored } from '../state/values';

/** A question, and who puts it. */
export type Asking = Ask &
  Pick<Question, 'session' | 'step' | 'lapses'> & {
    /** An agent will get the answer, so it can be told to decide for itself. */
    readonly fromAgent?: boolean;
  };

const repoGrants = (task: Task) => stored.grants(task.workspace.repos[0]?.path ?? '');

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'settings'> {
  readonly store: Pick<Store, 'question' | 'questions'>;
}

/** Opens, answers and withdraws questions. Answers are only stored here: whoever asked reads them and acts. */
export class Questions {
  constructor(private readonly parts: Parts) {}

  idOf(task: Task, { session, key }: Pick<Asking, 'session' | 'key'>): string {
    return derivedId([task.id, session ?? task.attempts, key], 8);
  }

  find(id: string): Question | undefined {
    return this.parts.store.question(id);
  }

  /** Oldest first, as are the other lists. */
  of(task: string): readonly Question[] {
    return this.parts.store.questions({ task });
  }

  open(): readonly Question[] {
    return this.parts.store.questions('open');
  }

  openFor(task: string): Question[] {
    return this.open().filter((question) => question.task === task);
  }

  /** What the user has told the task's agents, for one that has no memory of it. */
  usersAnswers(task: string): { question: string; answer: string }[] {
    return this.of(task)
      .filter(({ kind, answer }) => kind === 'question' && answer?.by === 'user')
      .map((question) => ({ question: question.text, answer: answerText(question) }));
  }

  /**
   * Returns the question with this key once it is no longer open. Until then it throws a `Suspension`, having asked
   * if need be. Keys are scoped to the attempt.
   */
  async ask(taskId: string, asking: Asking): Promise<Question> {
    const task = this.parts.tasks.get(taskId);
    const asked = this.find(this.idOf(task, asking));
    if (asked && asked.state !== 'open') return asked;
    if (!asked) await this.parts.ledger.commit(taskId, this.opening(task, asking));
    throw new Suspension({ state: 'waiting', reason: 'question' });
  }

  /** The change that asks a question, or answers it at once where the user has already said. */
  opening(task: Task, { fromAgent = false, ...ask }: Asking): Change {
    const askedAtMs = this.parts.clock.now();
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

  /** Stores an answer together with `also`. A standing permission also answers the open questions that it covers. */
  async answer(
    open: Question,
    answer: Omit<Answer, 'atMs'>,
    also: Pick<Change, 'task' | 'notes' | 'key'> = {},
  ): Promise<void> {
    const task = this.parts.tasks.get(open.task);
    const question: Question = { ...open, state: 'answered', answer: { ...answer, atMs: this.parts.clock.now() } };
    const label = chosen(question);
    const grant = question.kind === 'permission' ? this.#grantFor(task, question) : undefined;
    const planApproved =
      question.kind === 'plan' && label === APPROVE && question.session === conversationOf(task)?.session;
    const text = answerText(question);

    const saved = this.parts.ledger.commit(task.id, {
      questions: [question],
      events: [{ type: 'question.answered', question: question.id, by: answer.by, answer: text }],
      key: also.key,
      notes: also.notes ?? [{ kind: 'answer', text, detail: text }],
      task: {
        ...(grant && label === ALLOW_FOR_TASK && { grants: [...task.grants, grant] }),
        ...(planApproved && task.progress && { progress: { ...task.progress, planApproved } }),
        ...also.task,
      },
      values: grant && label === ALLOW_IN_REPOSITORY ? repoGrants(task).set([...this.#repoGrants(task), grant]) : {},
    });
    const standing = label === ALLOW_FOR_TASK || label === ALLOW_IN_REPOSITORY;
    await Promise.all([saved, ...(standing ? this.#allowCovered() : [])]);
  }

  /** Asks again, after an answer that could not be delivered. */
  async reopen(answered: Question, why: string): Promise<void> {
    const question: Question = { ...answered, state: 'open', answer: undefined, deadline: undefined };
    await this.parts.ledger.commit(question.task, {
      questions: [question],
      events: [
        { type: 'question.asked', question: questionView(question, this.parts.tasks.get(question.task).spec.title) },
      ],
      notes: [{ kind: 'warning', text: why }],
    });
  }

  #allowCovered(): Promise<void>[] {
    const covered = this.open().filter((open) => this.#isGranted(this.parts.tasks.get(open.task), open));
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
    const earlier = this.of(task.id).find(
      (each) => each.delivery === 'told' && each.attempt === task.attempts && isSameAsk(each, question),
    );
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
    return this.parts.values.get(repoGrants(task)) ?? [];
  }

  #deadline({ spec, progress }: Task, question: Question, fromAgent: boolean): Question['deadline'] {
    const { kind, askedAtMs, session, step } = question;
    if (session !== undefined && session !== progress?.turn?.session) return undefined;
    if (kind === 'plan' && spec.plans === 'accept' && !progress?.turn?.housekeeping) {
      return { atMs: askedAtMs + this.parts.settings().planDelaySeconds * 1000, then: 'accept' };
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

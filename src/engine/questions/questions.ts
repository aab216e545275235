import { ALLOW, answerText, APPROVE, chosen, decides, questionView, withChoices } from '../../core/question/answers';
import { headline, type Answer, type Ask, type Question } from '../../core/question/question';
import { conversationOf, type Task } from '../../core/task/task';
import type { Store } from '../ports/store';
import type { Change } from '../state/change';
import { derivedId } from '../state/ids';
import { Suspension } from '../state/run';
import type { State } from '../state/state';
import type { Absence } from './absence';
import type { Grants } from './grants';

/** A question, and who puts it. */
export type Asking = Ask &
  Pick<Question, 'session' | 'step' | 'lapses'> & {
    /** An agent will get the answer, so it can be told to decide for itself. */
    readonly fromAgent?: boolean;
  };

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'settings'> {
  readonly store: Pick<Store, 'question' | 'questions' | 'session'>;
  readonly grants: Grants;
  readonly absence: Absence;
}

/** Opens, answers and withdraws questions. Answers are only stored here: whoever asked reads them and acts. */
export class Questions {
  /** Takes any answer to a question that was sent from elsewhere and has not arrived yet. The phone sets this. */
  collectAnswer: (id: string) => Promise<void> = () => Promise.resolve();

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
      ...withChoices(ask, this.parts.grants.offerFor(task, ask)),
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
        notes: [{ kind: 'decision', text: `${known.reason}: ${headline(ask)}`, detail: ask.detail?.text }],
      };
    }
    const question = { ...asked, deadline: this.#deadline(task, asked, fromAgent) };
    return {
      questions: [question],
      events: [{ type: 'question.asked', question: questionView(question, task.spec.title) }],
      notes: [{ kind: ask.kind === 'plan' ? 'plan' : 'question', text: headline(ask), detail: ask.detail?.text }],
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
    const granted = this.parts.grants.givenBy(task, question);
    const planApproved =
      question.kind === 'plan' && label === APPROVE && question.session === conversationOf(task)?.session;
    const text = answerText(question);

    const saved = this.parts.ledger.commit(task.id, {
      questions: [question],
      events: [{ type: 'question.answered', question: question.id, by: answer.by, answer: text }],
      key: also.key,
      notes: also.notes ?? [{ kind: 'answer', text, detail: text }],
      task: {
        ...granted?.task,
        ...(planApproved && task.progress && { progress: { ...task.progress, planApproved } }),
        ...also.task,
      },
      values: answer.by === 'deadline' ? this.parts.absence.afterDeadline(question) : granted?.values,
    });
    await Promise.all([saved, ...(granted ? this.#allowCovered() : [])]);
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
    const { tasks, grants } = this.parts;
    return this.open().flatMap((open) => {
      const reason = grants.reasonToAllow(tasks.get(open.task), open);
      if (!reason) return [];
      const notes = [{ kind: 'decision', text: `${reason}: ${headline(open)}`, detail: open.detail?.text } as const];
      return this.answer(open, { by: 'rule', choices: [{ labels: [ALLOW] }] }, { notes });
    });
  }

  #knownAnswer(task: Task, question: Question) {
    if (task.reviews !== undefined && question.kind !== 'dialog')
      return { choices: [], reason: 'Refused, since a reviewer only reads', uses: [] };
    const reason = this.parts.grants.reasonToAllow(task, question);
    if (reason) return { choices: [{ labels: [ALLOW] }], reason, uses: [] };
    if (question.session === undefined) return undefined;
    const agent = this.parts.store.session(question.session)?.label ?? '';
    const choices = this.parts.grants.dialogAnswer(task, agent, question);
    if (choices) return { choices, reason: 'Answered as you did in a pre-flight', uses: [] };
    // The user answered this while its agent was stopped, and now the resumed agent asks the very same thing.
    const earlier = this.of(task.id).find(
      (each) => each.delivery === 'told' && each.attempt === task.attempts && isSameAsk(each, question),
    );
    if (!earlier?.answer) return undefined;
    const uses = [{ ...earlier, delivery: 'taken' } as const];
    return { choices: earlier.answer.choices, reason: 'Answered as you did before the agent was resumed', uses };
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
    if (then === 'fail') return { atMs: askedAtMs + afterMs, then };
    return answerable ? { atMs: askedAtMs + this.parts.absence.waitMs(question, afterMs), then } : undefined;
  }
}

/** The choices at a permission or a plan are Drover's own, and vary with what has been granted since. */
const essenceOf = (ask: Ask): string =>
  JSON.stringify([ask.kind, ask.text, ask.detail, decides(ask) ? [] : ask.parts, ask.tool]);

const isSameAsk = (one: Ask, other: Ask): boolean => essenceOf(one) === essenceOf(other);

import { messageOf } from '../../base/errors';
import { paragraphs } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { usesPhone, type PhoneMessage, type PhoneOffer } from '../../core/question/phone';
import { phoneMessages } from '../../core/question/phone-messages';
import type { Question } from '../../core/question/question';
import { deadlineSentence, isWorthAnAlert } from '../../core/report/alerts';
import type { System } from '../ports/system';
import type { Questions } from '../questions/questions';
import { Alarm } from '../state/alarm';
import { derivedId, randomId } from '../state/ids';
import type { State } from '../state/state';
import { checkAccess, type Access } from './access';
import { StatusError, Topic } from './ntfy';
import type { Offers } from './offers';

/** A check costs several requests of the server's allowance, so questions that come close together share one. */
const ACCESS_LASTS_MS = MINUTE_MS;

/** The wait after so many failures in a row. ntfy gives back one request every five seconds. */
export const retryDelayMs = (failures: number): number => Math.min(1000 * 2 ** failures, MINUTE_MS);

interface Parts extends Pick<State, 'clock' | 'tasks' | 'background' | 'settings' | 'logger'> {
  readonly system: Pick<System, 'request' | 'readLines'>;
  readonly questions: Questions;
  readonly offers: Offers;
}

/** Makes the phone show the open questions and no others. It works from what is stored, so any engine can carry on. */
export class Sender {
  readonly #retry: Alarm;
  /** By question: what to say when it is next offered. */
  readonly #notices = new Map<string, string>();
  #checked: { access: Access; atMs: number } | undefined;
  #settings = '';
  #activity: 'idle' | 'sending' | 'waiting' = 'idle';
  #failures = 0;
  #hasWarned = false;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#retry = new Alarm(parts.clock, () => this.#send(), signal);
  }

  update(): void {
    const { background, questions, offers, settings } = this.parts;
    const { webhookUrl, webhookFormat, webhookAnswers } = settings();
    if (webhookAnswers === 'off' && offers.all.length + offers.stale.length === 0) return;
    const current = derivedId([webhookUrl, webhookFormat, webhookAnswers]);
    if (current !== this.#settings) {
      [this.#settings, this.#checked, this.#failures] = [current, undefined, 0];
      if (this.#activity === 'waiting') this.#retry.setAfter(0);
    }
    for (const offer of offers.all) {
      const isOver = offer.settings !== current || questions.find(offer.question)?.state !== 'open';
      if (isOver) background.run(offers.withdraw(offer));
    }
    if (this.#activity === 'idle' && this.#nextJob()) this.#send();
  }

  /** Puts the question to the phone afresh, as the server now allows, and says why. */
  offerAgain(offer: PhoneOffer, notice: string): Promise<void> {
    this.#checked = undefined;
    this.#notices.set(offer.question, notice);
    return this.parts.offers.withdraw(offer);
  }

  #send(): void {
    this.#activity = 'sending';
    // A command that hosts the engine closes it at once, and may just have asked or answered a question.
    this.parts.background.run(this.parts.background.beforeClosing(this.#sendAll()));
  }

  async #sendAll(): Promise<void> {
    try {
      for (let job = this.#nextJob(); job; job = this.#nextJob()) {
        await job();
        [this.#failures, this.#hasWarned] = [0, false];
      }
      this.#activity = 'idle';
    } catch (error) {
      if (this.signal.aborted) return;
      const isRateLimit = error instanceof StatusError && error.status === 429;
      const delayMs = retryDelayMs(++this.#failures);
      // A burst passes by itself in seconds, but a day's allowance does not.
      if (!this.#hasWarned && (!isRateLimit || delayMs === MINUTE_MS)) {
        this.#hasWarned = true;
        this.parts.logger.warn(`Could not update the phone, and will keep trying: ${messageOf(error)}.`);
      }
      this.#activity = 'waiting';
      this.#retry.setAfter(delayMs);
    }
  }

  #nextJob(): (() => Promise<void>) | undefined {
    const { system, questions, offers, settings } = this.parts;
    const { webhookUrl } = settings();
    const [stale] = offers.stale;
    if (!webhookUrl) return stale && (() => offers.markCleared(stale.id));
    const topic = () => new Topic(system, webhookUrl);

    for (const offer of offers.all) {
      const message = offer.messages.find(({ sent }) => !sent);
      if (message) return () => this.#publish(topic(), offer, message);
    }
    const question =
      usesPhone(settings()) && questions.open().find((open) => isWorthAnAlert(open) && !offers.of(open.id));
    if (question) return () => this.#offer(topic(), question);
    return stale && (() => this.#clear(topic(), stale));
  }

  async #offer(topic: Topic, { id }: Question): Promise<void> {
    const { tasks, questions, offers } = this.parts;
    const settings = this.#settings;
    const { answers, tapTopic, problems } = await this.#access(topic);
    const question = questions.find(id);
    if (question?.state !== 'open' || settings !== this.#settings) return;
    const messages = phoneMessages(question, tasks.get(question.task).spec.title, {
      answers,
      hasButtons: tapTopic !== undefined,
      notice: this.#notices.get(id),
      problems,
      random: randomId,
    });
    this.#notices.delete(id);
    await offers.add({ question: id, settings, topic: derivedId([topic.address]), tapTopic, messages, choices: {} });
  }

  async #access(topic: Topic): Promise<Access> {
    const { clock, settings, logger } = this.parts;
    const [before, checkedFor] = [this.#checked, this.#settings];
    if (before && clock.now() < before.atMs + ACCESS_LASTS_MS) return before.access;
    const access = await checkAccess(topic, settings().webhookAnswers, this.signal);
    if (checkedFor === this.#settings) this.#checked = { access, atMs: clock.now() };
    for (const problem of access.problems) if (!before?.access.problems.includes(problem)) logger.warn(problem);
    return access;
  }

  async #publish(topic: Topic, offer: PhoneOffer, message: PhoneMessage): Promise<void> {
    const { clock, questions, offers, logger } = this.parts;
    const text = paragraphs(message.text, deadlineSentence(questions.find(offer.question)?.deadline, clock.now()));
    const isFirst = message === offer.messages[0];
    await topic
      .publish({ ...message, text }, offer.tapTopic ?? topic.name, isFirst, this.signal)
      .catch((error: unknown) => {
        if (!isFinal(error)) throw error;
        logger.warn(`The ntfy server at ${topic.host} did not take "${message.title}": ${messageOf(error)}.`);
      });
    await offers.markSent(message.id);
  }

  async #clear(topic: Topic, stale: { id: string; topic: string }): Promise<void> {
    // An older server cannot clear a message, and Drover no longer has the login of an earlier topic.
    if (stale.topic === derivedId([topic.address])) {
      await topic.clear(stale.id, this.signal).catch((error: unknown) => {
        if (!isFinal(error)) throw error;
      });
    }
    await this.parts.offers.markCleared(stale.id);
  }
}

const isFinal = (error: unknown): boolean => error instanceof StatusError && !error.mayPass;

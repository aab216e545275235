import { messageOf } from '../../base/errors';
import { Scope, scoped } from '../../base/scope';
import { MINUTE_MS } from '../../base/time';
import { answerText } from '../../core/question/answers';
import { agreesInWriting, phoneParts, type PhoneAnswers, type PhoneOffer } from '../../core/question/phone';
import type { Choice, Question } from '../../core/question/question';
import type { System } from '../ports/system';
import type { Absence } from '../questions/absence';
import type { Questions } from '../questions/questions';
import { Alarm, sleep } from '../state/alarm';
import type { State } from '../state/state';
import { isProtected } from './access';
import { Topic, type Published } from './ntfy';
import type { Offers } from './offers';
import { retryDelayMs, type Sender } from './sender';

/** How long a deadline that is due waits for the server to say whether somebody has answered. */
const LAST_LOOK_MS = 10_000;

const NOT_PROTECTED = 'Your answer was not taken, because the topic no longer needs a login.';
const AGREED_IN_WRITING = 'Your reply was not taken. Written words refuse, and only a button agrees.';

interface Parts extends Pick<State, 'clock' | 'background' | 'settings' | 'logger'> {
  readonly system: Pick<System, 'request' | 'readLines'>;
  readonly questions: Questions;
  readonly absence: Absence;
  readonly offers: Offers;
  readonly sender: Sender;
}

interface Reply {
  readonly offer: PhoneOffer;
  readonly question: Question;
  readonly part: number;
  readonly choice: Choice;
}

/**
 * Turns taps and written replies into answers. Each connection reads all that the server has kept, which picks up what
 * was sent meanwhile. That needs no cursor, since a secret that has been used is no longer stored.
 */
export class Replies {
  #subscription: { readonly key: string; readonly scope: Scope } | undefined;
  #looking: Promise<void> | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** Is subscribed for just as long as something can be answered. */
  update(): void {
    const source = this.#source();
    if (source?.key === this.#subscription?.key) return;
    this.#subscription?.scope.end();
    this.#subscription = source && { key: source.key, scope: new Scope(this.signal) };
    if (this.#subscription) this.parts.background.run(this.#follow(this.#subscription.scope.signal));
  }

  /** Takes what has been sent so far. A subscription may not have caught up, after a restart or a sleep. */
  async collect(question: string): Promise<void> {
    const { clock, background, offers } = this.parts;
    if (!offers.of(question)) return;
    this.#looking ??= background
      .beforeClosing(
        scoped(this.signal, (scope) => {
          new Alarm(clock, () => scope.end(), scope.signal).setAfter(LAST_LOOK_MS);
          return this.#read({ follow: false }, scope.signal);
        }),
      )
      // The subscription reports a server that is down, and the deadline goes ahead.
      .catch(() => undefined)
      .finally(() => (this.#looking = undefined));
    await this.#looking;
  }

  #source() {
    const { system, offers, settings } = this.parts;
    const { webhookUrl } = settings();
    const answerable = offers.all.filter(({ messages }) => messages.some(({ buttons, code }) => code ?? buttons[0]));
    if (answerable.length === 0 || !webhookUrl) return undefined;
    const topic = new Topic(system, webhookUrl);
    const names = [...new Set([topic.name, ...answerable.flatMap(({ tapTopic }) => tapTopic ?? [])])];
    return { topic, names, key: [webhookUrl, ...names].join(' ') };
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const { clock, logger } = this.parts;
    for (let failures = 0; ; failures++) {
      const startedAtMs = clock.now();
      const cause = await this.#read({ follow: true }, signal).then(() => 'the server hung up', messageOf);
      if (signal.aborted) return;
      if (clock.now() - startedAtMs > MINUTE_MS) failures = 0;
      // A connection that drops now and then is no news.
      if (failures === 3) logger.warn(`Cannot hear answers from the phone, and will keep trying: ${cause}.`);
      await sleep(clock, retryDelayMs(failures), signal);
    }
  }

  async #read(how: { follow: boolean }, signal: AbortSignal): Promise<void> {
    const source = this.#source();
    if (!source) return;
    for await (const published of source.topic.read(source.names, how, signal)) {
      await this.#take(source.topic, published, signal);
    }
  }

  /** Rejects if the server cannot say whether the topic is protected, so that the reply is read again later. */
  async #take(topic: Topic, published: Published, signal: AbortSignal): Promise<void> {
    const { settings, sender } = this.parts;
    const first = this.#replyIn(topic, published);
    if (!first) return;
    const isSafe = fits(first, 'questions') || (await isProtected(topic, signal));
    // The question may have been answered, or the settings changed, while the server was asked.
    const reply = this.#replyIn(topic, published);
    if (!reply || !fits(reply, settings().webhookAnswers)) return;
    const { offer, question, part, choice } = reply;
    if (!isSafe) return sender.offerAgain(offer, NOT_PROTECTED);
    const asked = question.parts[part];
    if (asked && choice.text !== undefined && agreesInWriting(question, asked, choice.text))
      return sender.offerAgain(offer, AGREED_IN_WRITING);
    await this.#answer(reply);
  }

  #replyIn({ name }: Topic, { topic, message }: Published): Reply | undefined {
    const { questions, offers } = this.parts;
    const body = message.trim();
    // Anyone may write to the topic for taps. A phone's keyboard may capitalise the code.
    const [, code, text] = (topic === name ? /^(\w+)[\s:,]+(\S.*)$/s.exec(body) : null) ?? [];
    for (const offer of offers.all) {
      for (const { part, buttons, code: expected } of offer.messages) {
        const label = buttons.find(({ secret }) => secret === body)?.label;
        const isWritten = code !== undefined && code.toLowerCase() === expected;
        if (label === undefined && !isWritten) continue;
        const question = questions.find(offer.question);
        const choice = label === undefined ? { labels: [], text } : { labels: [label] };
        return question?.state === 'open' ? { offer, question, part, choice } : undefined;
      }
    }
    return undefined;
  }

  async #answer({ offer, question, part, choice }: Reply): Promise<void> {
    const { clock, questions, absence, offers } = this.parts;
    const choices = question.parts.flatMap((_, index) => (index === part ? choice : (offer.choices[index] ?? [])));
    if (choices.length < question.parts.length) {
      await Promise.all([offers.choose(offer, part, choice), absence.end()]);
      return;
    }
    const text = answerText({ ...question, answer: { by: 'user', choices, atMs: clock.now() } });
    const notes = [{ kind: 'answer', text: `Answered from a phone: ${text}`, detail: text } as const];
    await Promise.all([
      offers.withdraw(offer),
      questions.answer(question, { by: 'user', choices }, { notes }),
      absence.end(),
    ]);
  }
}

function fits({ question, part, choice }: Reply, answers: PhoneAnswers): boolean {
  const { options = [], freeText = false } = phoneParts(question, answers)[part] ?? {};
  return choice.text === undefined ? options.some(({ label }) => label === choice.labels[0]) : freeText;
}

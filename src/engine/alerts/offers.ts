import type { PhoneMessage, PhoneOffer, PhoneState } from '../../core/question/phone';
import type { Choice } from '../../core/question/question';
import type { State } from '../state/state';
import { stored } from '../state/values';

/** While the server is down, messages to clear pile up. Past this many the oldest are left on the phone. */
const MOST_STALE = 200;

/** What is on the phone, or should be. Each change can be read at once, and its promise says when it is on disk. */
export class Offers {
  #state: PhoneState;

  constructor(private readonly parts: Pick<State, 'values' | 'ledger'>) {
    this.#state = parts.values.get(stored.phone) ?? { offers: [], stale: [] };
  }

  get all(): PhoneState['offers'] {
    return this.#state.offers;
  }

  get stale(): PhoneState['stale'] {
    return this.#state.stale;
  }

  of(question: string): PhoneOffer | undefined {
    return this.all.find((offer) => offer.question === question);
  }

  add(offer: PhoneOffer): Promise<void> {
    return this.#store({ offers: [...this.all, offer] });
  }

  markSent(id: string): Promise<void> {
    const marked = (message: PhoneMessage) => (message.id === id ? { ...message, sent: true } : message);
    return this.#store({ offers: this.all.map((offer) => ({ ...offer, messages: offer.messages.map(marked) })) });
  }

  markCleared(id: string): Promise<void> {
    return this.#store({ stale: this.stale.filter((message) => message.id !== id) });
  }

  /** Records one part's answer, and ends that part's secrets. */
  choose(offer: PhoneOffer, part: number, choice: Choice): Promise<void> {
    const messages = offer.messages.filter((message) => message.part !== part);
    const changed = { ...offer, messages, choices: { ...offer.choices, [part]: choice } };
    return this.#store({
      offers: this.all.map((each) => (each.question === offer.question ? changed : each)),
      stale: this.#staleWith(offer, (message) => message.part === part),
    });
  }

  /** Ends all of its secrets. If its question is still open, it is offered again with new ones. */
  withdraw(offer: PhoneOffer): Promise<void> {
    const offers = this.all.filter(({ question }) => question !== offer.question);
    return this.#store({ offers, stale: this.#staleWith(offer, () => true) });
  }

  #staleWith({ messages, topic }: PhoneOffer, isOver: (message: PhoneMessage) => boolean): PhoneState['stale'] {
    // The next to be sent may have arrived, with its receipt still on the way or lost.
    const next = messages.find(({ sent }) => !sent);
    const shown = messages.filter((message) => isOver(message) && (message.sent === true || message === next));
    return [...this.stale, ...shown.map(({ id }) => ({ id, topic }))].slice(-MOST_STALE);
  }

  #store(change: Partial<PhoneState>): Promise<void> {
    this.#state = { ...this.#state, ...change };
    const isEmpty = this.all.length === 0 && this.stale.length === 0;
    return this.parts.ledger.setValues(stored.phone.set(isEmpty ? undefined : this.#state));
  }
}

import { EventEmitter, once } from 'node:events';

/** As much of an ntfy server as Drover uses. test/systems/phone.test.ts takes the same paths with the real one. */
export class FakeNtfy {
  /** All that has been published, oldest first. */
  events = [];
  /** What someone with no login may do in a topic: `r`, `w`, both or neither. */
  anonymous: (topic: string) => string = () => 'rw';
  /** A status for every request, or `down`. */
  fault;
  requests = 0;
  subscribers = 0;
  #changes = new EventEmitter();

  /** Refuses anyone with no login, but for writing to the topic for taps. */
  protect() {
    this.anonymous = (topic) => (topic.endsWith('-answers') ? 'w' : '');
  }

  /** The messages on the phone: those that Drover has sent and not cleared. */
  shown = () => [...new Map(this.events.map((each) => [each.sid, each])).values()].filter(({ title }) => title);

  /** A message as from a phone that is logged in. */
  publish(topic, message, more = {}) {
    this.events.push({ event: 'message', topic, message, ...more });
    this.#changes.emit('change');
  }

  tap = ({ url, method, body }) => this.request({ url, method, body });

  async request({ method, url, body }) {
    const { searchParams: query, pathname } = new URL(url);
    const [, topic, sid, clear] = pathname.split('/');
    const refusal = this.#refusal(url, [topic], method === 'GET' ? 'r' : 'w');
    if (refusal) return refusal;
    if (method === 'GET') return 200;
    const actions = JSON.parse(query.get('actions') ?? '[]');
    if (query.get('priority') === 'none' || actions.length > 3 || Buffer.byteLength(body ?? '') >= 4096) return 400;
    if (clear) this.publish(topic, undefined, { event: 'message_clear', sid });
    else this.publish(topic, body, { sid: query.get('sid'), title: query.get('title'), actions });
    return 200;
  }

  async *readLines(url, signal) {
    const { searchParams, pathname } = new URL(url);
    const topics = pathname.split('/')[1].split(',');
    const refusal = this.#refusal(url, topics, 'r');
    if (refusal) throw new Error(`it answered ${refusal}`);
    this.subscribers++;
    try {
      for (let next = 0; ; next++) {
        if (next === this.events.length && searchParams.has('poll')) return;
        if (next === this.events.length) await once(this.#changes, 'change', { signal });
        if (topics.includes(this.events[next].topic)) yield JSON.stringify(this.events[next]);
      }
    } finally {
      this.subscribers--;
    }
  }

  #refusal(url, topics, right) {
    this.requests++;
    if (this.fault === 'down') throw new Error('connect ECONNREFUSED');
    const mayEnter = new URL(url).username || topics.every((topic) => this.anonymous(topic).includes(right));
    return this.fault ?? (mayEnter ? undefined : 403);
  }
}

import * as z from 'zod';
import { oneLine, parseJson } from '../../base/text';
import type { PhoneMessage } from '../../core/question/phone';
import { webhookRequest } from '../../core/report/alerts';
import type { System } from '../ports/system';

const eventSchema = z.object({ event: z.literal('message'), topic: z.string(), message: z.string() });

/** Something that was published to a topic, by anyone. */
export type Published = z.output<typeof eventSchema>;

/** The buttons travel in the address, whose length a proxy limits. */
const LONGEST_LABEL = 200;

/** The server answered, and not as was hoped. */
export class StatusError extends Error {
  constructor(readonly status: number) {
    super(`it answered ${status}`);
  }

  get refusesLogin(): boolean {
    return this.status === 401 || this.status === 403;
  }

  /** Whether the same request could succeed later, once the server has recovered or has been set up. */
  get mayPass(): boolean {
    return this.refusesLogin || this.status >= 500 || this.status === 408 || this.status === 429;
  }
}

type Caller = 'drover' | 'anyone';

/** An ntfy topic, and its neighbours on the same server. Each call makes one request, and rejects if that fails. */
export class Topic {
  readonly name: string;
  readonly host: string;
  /** With no login in it. */
  readonly address: string;

  constructor(
    private readonly system: Pick<System, 'request' | 'readLines'>,
    private readonly url: string,
  ) {
    const { host, pathname } = new URL(url);
    this.host = host;
    this.name = pathname.split('/').findLast(Boolean) ?? '';
    this.address = this.#address(this.name, 'anyone');
  }

  /** Only the first message of a question is marked as urgent. */
  async publish(message: PhoneMessage, tapTopic: string, isFirst: boolean, signal: AbortSignal): Promise<void> {
    const request = webhookRequest(
      { type: 'needs_you', title: message.title, message: message.text },
      this.url,
      'ntfy',
    );
    const tapUrl = this.#address(tapTopic, 'anyone', { priority: 'min' });
    const actions = message.buttons.map(({ label, secret }) => {
      const shown = oneLine(label, LONGEST_LABEL) || '…';
      return { action: 'http', label: shown, url: tapUrl, method: 'POST', body: secret, clear: true };
    });
    const address = new URL(request.url);
    address.searchParams.set('sid', message.id);
    if (!isFirst) address.searchParams.set('priority', 'default');
    if (actions.length > 0) address.searchParams.set('actions', JSON.stringify(actions));
    expectOk(await this.system.request({ ...request, method: 'POST', url: address.href }, signal));
  }

  async clear(message: string, signal: AbortSignal): Promise<void> {
    const url = this.#address(`${this.name}/${message}/clear`, 'drover');
    expectOk(await this.system.request({ method: 'PUT', url }, signal));
  }

  async mayRead(caller: Caller, topic: string, signal: AbortSignal): Promise<boolean> {
    const url = this.#address(`${topic}/auth`, caller);
    return isLetIn(await this.system.request({ method: 'GET', url }, signal), 200);
  }

  /** The server judges the caller before the message, so one that it must reject asks without publishing anything. */
  async mayWrite(caller: Caller, topic: string, signal: AbortSignal): Promise<boolean> {
    const url = this.#address(topic, caller, { priority: 'none' });
    return isLetIn(await this.system.request({ method: 'POST', url }, signal), 400);
  }

  /** All that the server has kept of these topics, and with `follow` all that comes after. */
  async *read(topics: readonly string[], { follow }: { follow: boolean }, signal: AbortSignal) {
    const url = this.#address(`${topics.join(',')}/json`, 'drover', { since: 'all', ...(!follow && { poll: '1' }) });
    for await (const line of this.system.readLines(url, signal)) {
      const { data } = eventSchema.safeParse(parseJson(line));
      if (data) yield data;
    }
  }

  /** Of the user's own parameters only the login is kept, since the rest would filter what is read. */
  #address(path: string, caller: Caller, parameters: Record<string, string> = {}): string {
    const address = new URL(this.url);
    const auth = caller === 'drover' && address.searchParams.get('auth');
    if (caller === 'anyone') address.username = address.password = '';
    address.pathname = `${address.pathname.replace(/[^/]*\/*$/, '')}${path}`;
    address.search = new URLSearchParams({ ...parameters, ...(auth && { auth }) }).toString();
    address.hash = '';
    return address.href;
  }
}

function expectOk(status: number): void {
  if (status < 200 || status >= 300) throw new StatusError(status);
}

function isLetIn(status: number, expected: number): boolean {
  if (status === expected) return true;
  const error = new StatusError(status);
  if (error.refusesLogin) return false;
  throw error;
}

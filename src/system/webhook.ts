import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { Scope } from '../base/scope';
import type { HttpRequest, WebhookRequest } from '../engine/ports/system';

const TIMING = {
  /** Long enough for a slow service, short enough that a dead one does not hold up the next message for long. */
  timeoutMs: 10_000,
  /** The waits between tries. Together they outlast a network that is reconnecting. */
  retryDelaysMs: [2000, 10_000, 45_000],
};

/** ntfy sends a line every 45 s, so a connection that has missed two is dead. */
const LONGEST_SILENCE_MS = 100_000;
const LONGEST_LINE = 1_000_000;

const isTemporary = (status: number): boolean => status >= 500 || status === 408 || status === 429;

export async function postWebhook(
  request: WebhookRequest,
  logger: Logger,
  signal: AbortSignal,
  { timeoutMs, retryDelaysMs } = TIMING,
): Promise<boolean> {
  for (let tries = 0; ; tries++) {
    const failure = await postOnce(request, timeoutMs, signal);
    if (!failure) return true;
    if (signal.aborted) return false;
    const delayMs = failure.isTemporary ? retryDelaysMs[tries] : undefined;
    if (delayMs === undefined) {
      // The rest of a webhook's address is its secret.
      logger.warn(`The webhook at ${new URL(request.url).host} was not delivered: ${failure.cause}.`);
      return false;
    }
    if (!(await sleep(delayMs, true, { signal }).catch(() => false))) return false;
  }
}

async function postOnce(request: WebhookRequest, timeoutMs: number, signal: AbortSignal) {
  try {
    const status = await requestStatus({ ...request, method: 'POST' }, signal, timeoutMs);
    return status < 300 ? undefined : { cause: `it answered ${status}`, isTemporary: isTemporary(status) };
  } catch (error) {
    return { cause: messageOf(error), isTemporary: true };
  }
}

export async function requestStatus(request: HttpRequest, signal: AbortSignal, timeoutMs = TIMING.timeoutMs) {
  const attempt = new Scope(signal);
  const timer = setTimeout(() => attempt.end(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
  try {
    const response = await send(request, attempt.signal);
    await response.body?.cancel();
    return response.status;
  } catch (error) {
    throw causeOf(error);
  } finally {
    clearTimeout(timer);
    attempt.end();
  }
}

export async function* readLines(url: string, signal: AbortSignal, silenceMs = LONGEST_SILENCE_MS) {
  const attempt = new Scope(signal);
  const timer = setTimeout(() => attempt.end(new Error(`nothing came for ${silenceMs} ms`)), silenceMs);
  try {
    const { ok, status, body } = await send({ method: 'GET', url }, attempt.signal);
    if (!ok || !body) throw new Error(`it answered ${status}`);
    let unfinished = '';
    for await (const text of body.pipeThrough(new TextDecoderStream())) {
      timer.refresh();
      const lines = (unfinished + text).split('\n');
      unfinished = lines.pop() ?? '';
      if (unfinished.length > LONGEST_LINE) throw new Error('it sent a line with no end');
      yield* lines;
    }
  } catch (error) {
    throw causeOf(error);
  } finally {
    clearTimeout(timer);
    attempt.end();
  }
}

function send({ method, url, headers, body }: HttpRequest, signal: AbortSignal): Promise<Response> {
  const { address, authorization } = withoutLogin(url);
  return fetch(address, {
    method,
    headers: { ...headers, ...(authorization && { authorization }) },
    body,
    // A question can quote private code, which should go only where the user said.
    redirect: 'manual',
    signal,
  });
}

/** The error of `fetch` itself says only that it failed. */
const causeOf = (error: unknown): unknown => (error instanceof Error ? (error.cause ?? error) : error);

/** A private ntfy topic takes a name and password, which `fetch` refuses to find in an address. */
function withoutLogin(url: string): { address: URL; authorization?: string } {
  const address = new URL(url);
  if (!address.username && !address.password) return { address };
  const login = decodeURIComponent(`${address.username}:${address.password}`);
  address.username = address.password = '';
  return { address, authorization: `Basic ${Buffer.from(login).toString('base64')}` };
}
